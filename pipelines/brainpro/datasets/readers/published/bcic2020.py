"""The test set of BCI Competition 2020, track 3, whose files hold no labels."""

from brainpro.datasets.readers.arrays import label_trials
from brainpro.datasets.readers.published.release import Release, cells_of, differs
from brainpro.datasets.readers.source import Source

# The publisher's answers for each subject in trial order, as NEMAR's copy nm000113 gives them.
ANSWERS = (
    "41532553244424352243341344512133521125115345152231",
    "51242123451155331333111454241244333315422455252254",
    "52312141225253445435541125434144123234125321533315",
    "22231443133222253152243315135515445344513115414452",
    "12341515524312332154334412435323254352555424112141",
    "14553212413425221123313152434354254445353111523245",
    "14125432312254111334132515235522434332453412455154",
    "33134313443245235132341512145542522531522451511442",
    "51411355124513224353354115243312545322351124243424",
    "35313534222525344242311513344141221552332155414415",
    "31224431255223143344113524555352311544253134512124",
    "44231125532224442545521453113354151342314321215353",
    "32114211345531444222231535414335421553135222414355",
    "34144133211532441322153414533225522125455315524431",
    "31351525534133523551324514141142552424241233434212",
)
_ANSWER_ROWS = slice(3, 53)  # rows 4 to 53, in columns C, E and so on


def open_bcic2020_test(release: Release) -> Source:
    subject = release.number("subject", len(ANSWERS))
    answers = ANSWERS[subject - 1]
    if workbook := release.companion(".xlsx"):
        column = [str(row[2 * subject]) for row in cells_of(workbook)[_ANSWER_ROWS]]
        if column != list(answers):
            raise differs(
                f"rows 4 to 53 of {workbook.name} do not have the NEMAR copy's labels for it. "
                "With `companions: []` in the dataset's YAML, those are used unchecked"
            )
    source = release.open()
    if len(source.segments) != len(answers):
        raise differs(f"it has {len(source.segments)} trials, not {len(answers)}")
    label_trials(source, answers, "reader")
    return source
