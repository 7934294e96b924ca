"""The files that a user publishes, from a project whose names are all awkward."""

import csv
import os
import shutil

import polars as pl
import pytest
from markdown_it import MarkdownIt

from browser import browser_page, needs_chromium
from phone import require_readable_on_a_phone
from processes import shell
from support import Project, noise

CLASSES = ["<img src=x onerror=document.title='run'>", r"$\frac{ & 50%_#"]
PEOPLE = ["=cmd", "@SUM(A1)", "$^$ <b>"]
CAVEAT = r"# <script>document.title='run'</script> \input{secret} [a](b) 100% & ~ -- `x`"
QUOTED = "+[x]|*y*_z"
TABLES = ["results.md", "results.tex", "results.csv", "subjects.csv", "comparisons.csv"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("private-folder"))
    project.add_corpus()
    project.add_benchmark()
    names = ["C3", "Cz", "C4", "<i>ECG"]
    for number, person in enumerate(PEOPLE):
        for task, gain in (("calm", 1), ("busy", 3)):
            signal = noise([number, gain, 7], channels=4) * [[gain], [1], [1], [1]]
            project.record(f"exam/{person}_{task}.edf", signal, names)
    project.configure("datasets/exam", compound_ids=True)
    project.configure("datasets/lab", folder=str(project.lab))
    split = {"train": [1, 2], "validation": [3, 4], "test": PEOPLE}
    project.configure(
        "benchmarks/task",
        caveat=CAVEAT,
        classes=dict(zip(CLASSES, [{"task": "calm"}, {"task": "busy"}], strict=True)),
        protocols={"sound": split, "reference": split | {"quoted": {QUOTED: {"auroc": 0.8512}}}},
    )
    entry = {"task": {"protocols": ["sound", "reference"]}}
    project.configure("profiles/test", rows=None, benchmarks=entry, compact={"epochs": 2})
    with project.start("all") as run:
        run.finish()
    return project.workspace.home / "results/test"


def test_tables_are_rebuilt_from_the_predictions_alone(results, tmp_path):
    shutil.copy(results / "predictions.parquet", tmp_path)
    assert shell("brainpro tables predictions.parquet -o again", tmp_path).returncode == 0
    for name in [*TABLES, "results.parquet"]:
        assert (tmp_path / "again" / name).read_bytes() == (results / name).read_bytes()
    (tmp_path / "again/subjects.csv").write_text("mine")
    refused = shell("brainpro tables predictions.parquet -o again", tmp_path)
    assert (refused.returncode, (tmp_path / "again/subjects.csv").read_text()) == (1, "mine")
    assert "Nothing was written, since again has subjects.csv" in refused.stdout
    refused = shell("brainpro tables again/results.parquet", tmp_path)
    assert refused.returncode == 1
    assert "lacks the notes" in refused.stdout


def test_quoted_figures_stand_only_beside_the_reference(results):
    quoted = pl.read_parquet(results / "results.parquet").filter("quoted")
    assert quoted.select("protocol", "model", "value").rows() == [
        ("reference", f"{QUOTED} (quoted)", 0.8512)
    ]
    for name in ("results.md", "results.tex"):
        sound, reference = (results / name).read_text().split("task, reference protocol", 1)
        assert "quoted" not in sound.lower()
        assert "0.851" in reference


def test_no_csv_cell_is_a_formula(results):
    cells = set()
    for name in TABLES[2:]:
        with (results / name).open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        cells |= {row.get(key, "") for row in rows for key in ("subject", "model", "caveat")}
    assert {"'=cmd", "'@SUM(A1)", f"'{QUOTED} (quoted)", CAVEAT} < cells
    assert set(pl.read_parquet(results / "subjects.parquet")["subject"]) == set(PEOPLE)


def test_markdown_shows_names_as_typed(results):
    blocks = MarkdownIt().enable("table").parse((results / "results.md").read_text())
    inline = [each for block in blocks for each in block.children or []]
    assert {each.type for each in inline} == {"text", "softbreak"}
    assert {CAVEAT, f"{QUOTED} (quoted)"} < {each.content for each in inline}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_runs_nothing(results, tmp_path):
    shutil.copy(results / "results.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{results}\end{document}"
    )
    done = shell("pdflatex -halt-on-error -interaction=nonstopmode paper", tmp_path)
    assert done.returncode == 0, done.stdout  # `secret` is no file, so reading it would fail
    assert "Overfull" not in done.stdout


def test_report_names_no_folder(results):
    assert "private-folder" not in (results / "report.html").read_text()


@needs_chromium
def test_report_in_a_browser(results, tmp_path):
    alone = shutil.copy(results / "report.html", tmp_path)
    with browser_page(390, 800) as page:
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"file://{os.fspath(alone)}")
        assert (len(asked), complaints, page.title()) == (1, [], "BrainPro results: test")
        assert page.locator("script, i").count() == 0
        widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
        assert len(widths) == 12  # four for each protocol, two of pretraining and two caps
        assert all(widths)
        require_readable_on_a_phone(page)
        assert page.locator(".verdict").count() == 2
        text = page.inner_text("body")
        for words in (*CLASSES, CAVEAT, QUOTED, "<i>ECG", "exam, for task", "SHA-256", "torch"):
            assert words in text
        assert text.count(f"The positive class is {CLASSES[1]}.") == 4  # with the parts
        page.get_by_text("Settings of the pretraining").click()
        assert "mask_ratio: 0.5" in page.inner_text("body")
