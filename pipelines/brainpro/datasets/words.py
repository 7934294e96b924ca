"""What the words in paths and labels usually mean. An unknown word is never taken for anything."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from brainpro.config.selection import canonical

MIN_SIMILARITY = 0.8


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What one person goes through.
_CONDITIONS = _set("""
    session sess ses day week visit run block trial part rec recording night morning evening first
    second pre post before after during followup follow up baseline base train training test eval
    evaluation calibration practice online offline raw clean cleaned filtered preprocessed copy eeg
    rest resting rs state restingstate task idle eyes eye open opened closed close eo ec eyesopen
    eyesclosed relax relaxed relaxation calm busy stress math maths arithmetic mental calculation
    count counting stroop flanker oddball nback back gonogo go nogo memory recall reading listen
    listening music video movie speech visual auditory attention focus focused workload easy medium
    hard difficult low mid high left right both up down hand hands fist fists foot feet tongue motor
    mi imagery imagined movement move execution walk walking sit sitting stand standing blink ssvep
    erp mmn target nontarget non sleep asleep awake wake drowsy alert fatigue fatigued driving happy
    sad neutral fear angry anger disgust positive negative emotion ictal interictal preictal
""")
# What sets people apart.
_GROUPS = _set("""
    hc healthy patient patients pat case cases td typical mdd depressed depression adhd asd autism
    autistic ad alzheimer alzheimers mci ftd dementia pd parkinson parkinsons sz scz schizophrenia
    bipolar ocd ptsd anxiety epilepsy epileptic stroke tbi als dyslexia dyslexic insomnia alcoholic
    alcoholics male males female females men women young younger older elderly children adults
    expert experts novice novices group cohort site
""")
# Either of those.
_CONTROLS = _set("control controls ctrl ctl con cn nc normal norm sham placebo")
_UNAFFECTED = _CONTROLS | _set("hc healthy td typical")
_NEGATIVES = _set("""
    no non not none false negative neg absent without off rest resting idle baseline relax relaxed
    calm neutral standard background nontarget interictal pre before
""")


def words_in(name: str) -> list[str]:
    """Split a name into words: `EyesOpen_2` gives `eyes` and `open`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_condition(name: str) -> bool:
    words = words_in(name)
    return _CONDITIONS.issuperset(words) if words else is_date(name)


def is_date(name: str) -> bool:
    return bool(re.match(r"\d{6}|\d{2,4}([-_.])\d\d\1\d\d", name))


def is_group(name: str) -> bool:
    return not _GROUPS.isdisjoint(words_in(name))


def is_control(name: str) -> bool:
    return not _CONTROLS.isdisjoint(words_in(name))


def likeness_to_control(name: str, other: str) -> int:
    """Rate how much a class sounds like the absence of the other, from 0 to 2."""
    words, spelled = {*words_in(name)} - {*words_in(other)}, canonical(name)
    is_negated = re.fullmatch(rf"(no|non|not|un)[\W_]?{re.escape(canonical(other))}", spelled)
    if is_negated or spelled == "0" or words & _UNAFFECTED:
        return 2
    return int(spelled in ("-1", "h", "n") or bool(words & _NEGATIVES))


def likely_meant(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice of which `name` seems a typo. Another number is no typo."""

    def similarity(choice: str) -> float:
        one, other = ("".join(words_in(each)) for each in (name, choice))
        if not one or _numbers(name) != _numbers(choice) or canonical(name) == canonical(choice):
            return 0
        if sorted(one) == sorted(other) and len(one) > 3:
            return 1
        return SequenceMatcher(None, one, other).ratio()

    best = max(sorted(choices), key=similarity, default=None)
    is_close = best and similarity(best) >= MIN_SIMILARITY and not _both_known(name, best)
    return best if is_close else None


def _numbers(name: str) -> list[str]:
    return re.findall(r"\d+", canonical(name))


def _both_known(*names: str) -> bool:
    """Return whether two names are different known words, as `male` and `female` are."""
    known = _CONDITIONS | _GROUPS | _UNAFFECTED | _NEGATIVES
    words = [words_in(name) for name in names]
    return words[0] != words[1] and all(word in known for each in words for word in each)
