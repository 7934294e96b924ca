"""What the windows stage leaves for people to read."""

from brainpro.artifacts.results import ledger_file
from brainpro.config.diff import why


def test_edited_ledger_is_kept_and_a_new_selection_is_named(project):
    project.add_corpus()
    (before,) = project.windows().values()
    ledger = ledger_file(project.workspace, project.plan.name, "lab")
    ledger.write_text("mine")
    assert project.ledger_text() == "mine"
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": [1, 2]}}})
    assert project.ledger_text() != "mine"
    assert (ledger.parents[1] / "kept/ledgers/1/lab.md").read_text() == "mine"
    (after,) = project.windows().values()
    assert why(project.workspace, before.name, after).endswith(
        'select: none → [{"subject": ["1", "2"]}]; removed 3_1.edf'
    )
