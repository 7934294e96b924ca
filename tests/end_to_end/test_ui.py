"""`brainpro ui` with its real web server and daemon, on loopback."""

import json
import os
import re
import shutil
import signal
import time
from contextlib import contextmanager, suppress

import dagster as dg
import polars as pl
import psutil
import pytest
import requests
from filelock import FileLock
from playwright.sync_api import expect

from brainpro_assets.attempts import INPUTS, Attempts
from browser import browser_page, needs_chromium
from processes import Running, free_port, shell, still_alive, wait_for
from support import Project, noise

pytestmark = pytest.mark.slow
REPOSITORY = 'repositoryLocationName: "brainpro", repositoryName: "__repository__"'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my prøject")
    project.add_corpus()
    return project


@contextmanager
def started(project, *options, **variables):
    port = free_port()
    with Running(project, ["ui", "--port", str(port), *options], **variables) as ui:
        ui.wait_for(f"is at http://127.0.0.1:{port}")
        yield ui, f"http://127.0.0.1:{port}"


@contextmanager
def served(project, *options):
    with started(project, *options) as (ui, address):
        yield ui, address
        ui.process.send_signal(signal.SIGTERM)
        ui.finish()


def ask(address, query):
    with requests.Session() as session:
        session.trust_env = False
        return session.post(f"{address}/graphql", json={"query": query}).json()["data"]


def launch(address, job, tags=()):
    """Launch a job through the server, and return the run's id."""
    listed = ", ".join(
        f"{{key: {json.dumps(t['key'])}, value: {json.dumps(t['value'])}}}" for t in tags
    )
    run = f'selector: {{{REPOSITORY}, jobName: "{job}"}}, executionMetadata: {{tags: [{listed}]}}'
    query = f"launchRun(executionParams: {{{run}}}) {{... on LaunchRunSuccess {{run {{id}}}}}}"
    return ask(address, f"mutation {{{query}}}")["launchRun"]["run"]["id"]


def tick(address):
    """Evaluate the schedule at once, as the UI's preview does. Return a run id or a reason."""
    schedule = f'selectorData: {{{REPOSITORY}, scheduleName: "test_retraining"}}'
    result = "evaluationResult {skipReason runRequests {tags {key value}}}"
    query = f"scheduleDryRun({schedule}, timestamp: {time.time()})"
    answer = ask(address, f"mutation {{{query} {{... on DryRunInstigationTick {{{result}}}}}}}")
    found = answer["scheduleDryRun"]["evaluationResult"]
    return found["skipReason"] or launch(address, "all", found["runRequests"][0]["tags"])


def is_materialised(project, *key):
    with dg.DagsterInstance.from_config(str(project.workspace.home / "dagster")) as instance:
        return instance.get_latest_materialization_event(dg.AssetKey(key))


def trainer_of(ui):
    for each in psutil.Process(ui.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "brainpro_assets.pipes.worker" in each.cmdline():
                return each
    raise AssertionError("nothing is training")


def metadata(page, key):
    return page.get_by_role("row").filter(has=page.get_by_text(key, exact=True)).first


@needs_chromium
def test_in_a_browser(project):
    """Four visits to one server, whose start takes as long as a visit."""
    expect.set_options(timeout=180_000)
    project.configure("datasets/lab", description="![x](http://127.0.0.1:9/x) *plain*")
    project.configure("datasets/typo", foldr="lab")
    with served(project) as (ui, address), browser_page(2400, 1200) as page:
        page.set_default_timeout(180_000)
        assert "typo.yaml" in ui.output
        again = shell("brainpro ui --profile test", project.folder)
        assert (again.returncode, "already running" in again.stdout) == (1, True)
        see_the_graph_and_materialise(project, page, address)
        see_the_graph_follow_edits(project, page, address, ui)
        override_settings_in_the_launchpad(project, page, address)
        execute_a_check(project, page, address)


def see_the_graph_and_materialise(project, page, address):
    page.goto(f"{address}/asset-groups")
    graph = page.locator("foreignObject")
    for stage in ("raw", "montage", "filtered", "windows", "pretraining", "evaluation"):
        expect(graph.get_by_text(stage, exact=True)).to_be_visible()
    page.keyboard.press("Alt+e")
    expect(graph.get_by_text("pretrained_model", exact=True)).to_be_visible()
    expect(graph.get_by_text("typo", exact=True)).to_have_count(4)

    for stage in ("raw", "montage"):
        page.goto(f"{address}/assets/{stage}/lab")
        expect(page.get_by_text("![x](http://127.0.0.1:9/x) *plain*")).to_be_visible()
        page.get_by_role("button", name="Materialize").click()
        wait_for(lambda stage=stage: is_materialised(project, stage, "lab"), every=1)
        page.goto(f"{address}/assets/{stage}/lab?view=events")
        expect(metadata(page, "why")).to_contain_text("first build")
    expect(metadata(page, "subjects")).to_contain_text("3")
    metadata(page, "electrode_map").get_by_text("Show Markdown").click()
    picture = page.get_by_alt_text("The commonest cap on the template")
    expect(picture).to_have_js_property("naturalWidth", 486)


def see_the_graph_follow_edits(project, page, address, ui):
    def edit(change):
        before = ui.output.count("are reloaded")
        change()
        wait_for(lambda: ui.output.count("are reloaded") > before)

    def unsynced():
        nodes = ask(address, "{assetNodes {assetKey {path} staleStatus}}")["assetNodes"]
        return {"/".join(n["assetKey"]["path"]) for n in nodes if n["staleStatus"] == "STALE"}

    def graph_of(key):
        page.goto(f"{address}/assets/{key}?view=lineage&lineageScope=upstream&lineageDepth=1")
        return page.locator("foreignObject")

    def launch_unchanged(epochs):
        page.goto(f"{address}/locations/brainpro/jobs/pretrain/playground")
        expect(page.locator(".CodeMirror").first).to_contain_text(f"epochs: {epochs}")
        expect(page.get_by_text("No errors")).to_be_visible()
        page.get_by_role("button", name="Launch Run").click()
        expect(page.get_by_text("Success", exact=True)).to_be_visible()

    launch_unchanged(epochs=2)
    assert (unsynced(), project.pretrained().reused) == (set(), True)
    edit(
        lambda: project.configure("profiles/test", pretraining={"epochs": 1, "learning_rate": 1e-3})
    )
    assert unsynced() == {"pretrained_model"}
    expect(graph_of("pretrained_model").get_by_text("Unsynced")).to_have_count(1)
    launch_unchanged(epochs=1)
    assert (unsynced(), project.pretrained().reused) == (set(), True)

    file = project.folder / "configs/datasets/lab.yaml"
    whole = file.read_text()
    edit(lambda: file.write_text("folder: ["))
    expect(graph_of("montage/lab").get_by_text("Failed", exact=True)).to_have_count(2)
    edit(lambda: file.write_text(whole))
    expect(graph_of("montage/lab").get_by_text("Materialized", exact=True)).to_have_count(2)
    assert unsynced() == set()


def override_settings_in_the_launchpad(project, page, address):
    page.goto(f"{address}/locations/brainpro/jobs/pretrain/playground")
    editor = page.locator(".CodeMirror").first
    expect(editor).to_contain_text("learning_rate: 0.001")
    before = project.built("pretrained")
    settings = "resources: {settings: {config: {pretraining: {epochs: 1, learning_rate: 2e-3}}}}"
    editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", settings)
    page.wait_for_timeout(2000)  # until it has been validated
    page.get_by_role("button", name="Launch Run").click()
    expect(page.get_by_text("Success", exact=True)).to_be_visible()
    (model,) = project.built("pretrained") - before
    recipe = project.workspace.open(f"pretrained/{model.name}").inputs["recipe"]
    assert (recipe["epochs"], recipe["learning_rate"]) == (1, 2e-3)


def execute_a_check(project, page, address):
    next(project.workspace.home.glob("windows/lab/recordings/*/*.zarr/c/0/0/0")).unlink()
    page.goto(f"{address}/assets/windows/lab?view=checks&checkDetail=shards_are_whole")
    page.get_by_role("button", name=re.compile("Execute$")).click()
    expect(page.get_by_text("are missing or altered")).to_be_visible()


def test_kill_9_ends_every_process_and_a_project_has_one_daemon(project):
    automation = {"cron": "0 0 1 1 *", "look_seconds": 600}
    project.configure("profiles/test", automation=automation, pretraining={"epochs": 10_000})
    project.add_dagster_files()
    project.corpus()
    home, daemon = project.folder / ".dagster", "dagster-daemon run -w workspace.yaml"
    with started(project) as (ui, address):
        launch(address, "pretrain")
        ui.wait_for("epoch 1/")
        second = shell(daemon, project.folder, BRAINPRO_PROFILE="test", DAGSTER_HOME=home)
        assert (second.returncode, "daemon is already running" in second.stdout) == (1, True)
        below = psutil.Process(ui.process.pid).children(recursive=True)
        assert any("dagster._daemon" in each.cmdline() for each in below)
        ui.process.kill()
        wait_for(lambda: not still_alive(below), 30)

    with FileLock(home / "daemon.lock"):  # as a daemon that was started by hand holds it
        refused = shell("brainpro ui --profile test", project.folder)
    assert (refused.returncode, "daemon is already running" in refused.stdout) == (1, True)

    with started(project) as (ui, address):
        assert ask(address, "{runsOrError {... on Runs {results {status}}}}") == {
            "runsOrError": {"results": [{"status": "FAILURE"}]}
        }
        below = psutil.Process(ui.process.pid).children(recursive=True)
        os.killpg(ui.process.pid, signal.SIGINT)
        assert "Traceback" not in ui.finish(-signal.SIGINT)
        wait_for(lambda: not still_alive(below), 30)


def test_dataset_dropped_into_a_running_project_reaches_the_tables_once(project, tmp_path):
    project.add_benchmark()
    project.add_dagster_files()
    automation = {"cron": "* * * * *", "look_seconds": 2, "settle_seconds": 4}
    project.configure("profiles/test", grow_corpus=True, automation=automation, rows="brainpro")
    with project.fork("all") as run:
        run.finish()
    for subject in range(1, 4):
        project.record(f"elsewhere/sub-{subject}.edf", noise([subject, 7]))
    with (
        dg.DagsterInstance.from_config(str(project.folder / ".dagster")) as instance,
        served(project, "--automate") as (ui, address),
    ):

        def skips(name):
            own = [each for each in instance.all_instigator_state() if each.name == name]
            ticks = [
                t for s in own for t in instance.get_ticks(s.instigator_origin_id, s.selector_id)
            ]
            return [each for each in ticks if "changed." in (each.skip_reason or "")]

        def runs(trigger):
            return instance.get_runs(dg.RunsFilter(tags={"brainpro/trigger": trigger}))

        wait_for(lambda: skips("test_arrivals"), every=1)
        assert len(instance.get_runs()) == 1
        shutil.move(project.folder / "elsewhere", project.folder / "clinic")
        added = shell("brainpro add clinic --name clinic --process motor", project.folder)
        assert added.returncode == 0, added.stdout

        # The one test that waits for a cron minute. The others call `tick`.
        wait_for(lambda: any(each.is_finished for each in runs("schedule")), 600, every=1)
        assert "have not changed" in tick(address)
        assert [each.status.value for each in runs("schedule")] == ["SUCCESS"], ui.output
        assert [each.status.value for each in runs("sensor")] == ["SUCCESS"], ui.output
        assert {key.path[1] for key in runs("sensor")[0].asset_selection} == {"clinic"}

        def reused(*key):
            records = instance.fetch_materializations(dg.AssetKey(key), 10, ascending=True).records
            return [each.asset_materialization.metadata["reused"].value for each in records]

        for stage in ("raw", "montage", "filtered", "windows"):
            assert reused(stage, "lab") == reused(stage, "exam") == [False, True]
        assert reused("pretrained_model") == reused("tables") == [False, False]
    assert "Traceback" not in ui.output, ui.output
    assert len(project.built("pretrained")) == 2
    results = project.workspace.home / "results/test"
    assert "windows of clinic, lab" in (results / "results.md").read_text()
    assert "Against the model before" in (results / "report.html").read_text()
    assert len(pl.read_parquet(results / "results.parquet"))


def test_scheduled_run_is_retried_if_killed_or_stopped_with_its_server_but_not_if_cancelled(
    project,
):
    project.configure("profiles/test", pretraining={"epochs": 10_000})
    home = str(project.workspace.home / "dagster")
    with (
        started(project, LOKY_MAX_CPU_COUNT=2) as (ui, address),
        dg.DagsterInstance.from_config(home) as instance,
    ):

        def training():
            """The id of the run that the schedule asks for, and its process once that trains."""
            run = tick(address)
            assert instance.has_run(run), run
            wait_for(lambda: instance.all_logs(run, dg.DagsterEventType.ASSET_OBSERVATION), every=1)
            return run, trainer_of(ui)

        def finish(run, trainer):
            wait_for(lambda: not still_alive([trainer]))
            wait_for(lambda: instance.get_run_by_id(run).is_finished, every=1)

        run, trainer = training()
        trainer.kill()
        ui.wait_for("ended with status -9")
        finish(run, trainer)

        run, trainer = training()
        query = f'mutation {{terminateRun(runId: "{run}") {{__typename}}}}'
        assert "Success" in ask(address, query)["terminateRun"]["__typename"]
        finish(run, trainer)
        assert "was cancelled" in tick(address)

        (project.lab / "1_1.edf").touch()
        run, trainer = training()
        ui.process.send_signal(signal.SIGTERM)
        ui.finish()
        wait_for(lambda: not still_alive([trainer]))
        assert all(each.is_finished for each in instance.get_runs())
        inputs = instance.get_run_by_id(run).tags[INPUTS]
        assert Attempts(instance, project.workspace, "test", inputs).objection() is None
