"""`etasweep ui`, and its link in Chromium."""

import os
import re
import shutil
import signal
import socket
from colorsys import rgb_to_hls
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import pytest

from pipeline import api
from pipeline.errors import UserError
from pipeline.tracking.stores.database import open_database
from pipeline.tracking.ui.serve import serve
from pipeline.tracking.ui.view import run_route, view_route
from tests.tracking.processes import contacted, start
from tests.tracking.readback import assert_logged_once, embedded, embedded_uri
from tests.tracking.server import answers
from tests.tracking.sweeps import log, make_record, real_model

VERDICT = "- *a* <b>b</b> ![c](c.png) `d` _e_ &amp; :smile: [f](g)"
CARD = '[data-testid="experiment-view-compare-runs-card"]'
# What the chart at this place draws: a curve or a point for each run.
TRACES = f"""place => document.querySelectorAll('{CARD}')[place]?.querySelector('.js-plotly-plot')
    ?.data?.filter(line => line.y?.length).flatMap(line => line.customdata
        ? line.x.map((x, i) => (
            {{name: line.customdata[i][1], x, y: line.y[i], colour: line.marker.color[i]}}))
        : {{name: line.name, colour: line.line?.color ?? line.marker.color}}) ?? []"""
SCORES, CURVES, OUTCOMES = range(3)
# In degrees, what a reader would call each colour.
HUES = {"red": 0, "orange": 35, "green": 160, "blue": 215, "purple": 280}
SERVE = """
from pipeline.cli import main
sys.exit(main(["ui", str(args[0]), "--port", args[1].name]))
"""


class Ui:
    """Serves a folder that has moved to an awkward path, when the wanted port is taken."""

    def __init__(self, root):
        log(make_record(root / "old", 5))
        self.record = make_record(root / "old", 12, verdict=VERDICT, model=real_model())
        self.run_id = log(self.record).run_id
        # Four real sweeps, in an experiment of their own.
        where = {"output_dir": root / "old", "tracking__experiment": "project", "report": False}
        first = api.run("solver=gd,momentum,adam", **where)
        self.solvers = api.extend(first.folder, "lambda=0.02..0.05:10", **where)
        keys = (
            "data=breast_cancer metric=roc_auc lambda=0,0.01,1 eta=0.01,0.5,4,20,1000 epochs=1500"
        )
        self.auc = api.run(*keys.split(), **where)
        self.reported = api.run("eta=0.1", "lambda=1", "data.seed=0,1", **where | {"report": True})
        self.output_dir = (root / "old").rename(root / "a b%41?c")
        self.guard = root / "guard"
        folder = self.output_dir / "sweeps" / self.record.name
        with socket.create_server(("127.0.0.1", 0)) as taken:
            self.wanted = taken.getsockname()[1]
            self.process = start(SERVE, folder, self.wanted, guard=self.guard)
            self.link = self.process.stdout.readline().strip()
        self.url = self.link.partition("/#")[0]

    def view_of(self, sweep):
        return f"{self.url}/{view_route('2', sweep.manifest['id'])}"


def traces(page, place, at_least=1):
    page.locator(CARD).nth(place).scroll_into_view_if_needed()
    page.wait_for_function(f"() => ({TRACES})({place}).length >= {at_least}")
    return page.evaluate(TRACES, place)


def name_of(colour):
    hue, _, saturation = rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(colour[1:7])))
    distance = {name: abs((360 * hue - own + 180) % 360 - 180) for name, own in HUES.items()}
    return "grey" if saturation < 0.1 else min(distance, key=distance.get)


def trial_of(trace):
    return int(re.search(r"#(\d+)", trace["name"])[1])


def assert_on_screen(page, element):
    """All of its text is in the window, and none of it is cut off."""
    box = element.bounding_box()
    assert box["x"] + box["width"] <= page.viewport_size["width"]
    assert box["y"] + box["height"] <= page.viewport_size["height"]
    assert element.evaluate("e => e.scrollWidth <= e.clientWidth + 1")


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    served = Ui(tmp_path_factory.mktemp("ui"))
    yield served
    served.process.kill()
    served.process.communicate()


@pytest.fixture(scope="module")
def page(ui):
    from playwright import sync_api

    names = ("chromium", "chromium-browser", "google-chrome")
    with sync_api.sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not shutil.which(path):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        browser = playwright.chromium.launch(executable_path=path)
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.set_default_timeout(45_000)
        foreign = []
        tab.route(
            lambda url: not url.startswith(ui.url),
            lambda route: (foreign.append(route.request.url), route.abort()),
        )
        yield tab
        browser.close()
    assert not foreign


def test_it_answers_on_another_port_with_the_moved_artifacts(ui):
    link = urlsplit(ui.link)
    assert link.hostname == "127.0.0.1" and link.port != ui.wanted, ui.link
    url = f"{ui.url}/get-artifact?run_id={ui.run_id}&path=report.html"
    with build_opener(ProxyHandler({})).open(url) as response:
        assert response.read() == b"<h1>The report</h1>"


def test_the_link_opens_this_sweeps_trials_best_first_with_charts(ui, page):
    page.goto(ui.link)
    page.get_by_text("12 matching runs").wait_for()
    best = page.locator('.ag-row[row-index="0"] a').first.inner_text()
    assert best.startswith("winner ") and best.endswith(f" #{ui.record.summary['best']['trial']}")
    page.get_by_text("hp/log10_lambda vs. val_loss").wait_for()
    page.wait_for_function("""() => {
        const plot = document.querySelectorAll('.js-plotly-plot')[1];
        const curves = (plot?.data ?? []).filter(line => line.y?.length > 9);
        return new Set(curves.map(line => line.name)).size == 11 && plot.layout.yaxis.type == 'log';
    }""")
    assert len(traces(page, OUTCOMES, 12)) == 12
    assert page.get_by_text("Welcome to MLflow Assistant").count() == 0

    page.goto(ui.link.replace("CHART", "TABLE"))
    page.locator(".ag-header-cell", has_text="outcome").wait_for()
    headers = {text.strip() for text in page.locator(".ag-header-cell").all_inner_texts()}
    assert {"Dataset", "val_loss", "hp/eta", "hp/lambda", "objective", "outcome"} <= headers


def test_the_view_outlasts_a_reload_and_a_visit_to_a_trial(ui, page):
    def assert_in_view():
        page.get_by_text("hp/log10_lambda vs. val_loss").wait_for()
        assert len(traces(page, OUTCOMES, 12)) == 12

    page.goto(ui.link)
    page.wait_for_url("**searchFilter**")
    page.reload()
    assert_in_view()
    page.locator('.ag-row[row-index="0"] a').first.click()
    page.get_by_role("link", name="The model").wait_for()
    assert page.get_by_role("link", name="Runs", exact=True).count() == 2, "also in the sidebar"
    page.go_back()
    assert_in_view()


def test_two_trials_that_are_compared_have_different_labels_and_colours(ui, page):
    page.goto(ui.link)
    for row in (1, 2):
        page.locator(f'.ag-row[row-index="{row}"] .ag-selection-checkbox').first.click()
    page.get_by_role("button", name="Compare").click()
    labels = page.get_by_text(re.compile(r"^[0-9a-f]{8} · "))
    labels.first.wait_for()
    assert len({text[:8] for text in labels.all_inner_texts()}) == 2
    dots = "all => all.map(label => getComputedStyle(label.previousSibling).backgroundColor)"
    assert len(set(labels.evaluate_all(dots))) == 2


def test_a_new_browser_finds_all_sweeps_under_runs_and_the_winner_under_models(ui, page):
    page.evaluate("localStorage.clear()")
    page.goto("about:blank")
    page.goto(f"{ui.url}/#/experiments/1/runs")
    page.get_by_text("2 matching runs").wait_for()
    page.locator(".ag-header-cell", has_text="test_loss").wait_for()
    page.get_by_role("link", name="Models", exact=True).click()
    page.get_by_role("link", name="model", exact=True).click()
    page.get_by_text(f"runs:/{ui.run_id}/model").wait_for()


def test_the_parent_shows_the_verdict_as_text_and_links_to_the_report(ui, page):
    page.goto(f"{ui.url}/#/experiments/1/runs/{ui.run_id}?workflowType=machine_learning")
    report = page.get_by_role("link", name="Report", exact=True).get_attribute("href")
    assert VERDICT in page.locator("p").all_inner_texts()
    page.goto(f"{ui.url}/{report}")
    assert page.frame_locator("iframe").locator("h1").inner_text() == "The report"


def test_each_solvers_best_is_charted_in_its_colour_and_the_view_says_what_is_left_out(ui, page):
    sweep = ui.solvers
    page.goto(ui.view_of(sweep))
    legend = page.get_by_text(f"100 of {len(sweep.trials)} trials")
    legend.wait_for()
    assert_on_screen(page, legend)
    curves = {trial_of(trace): trace for trace in traces(page, CURVES, 50)}
    trials, best = sweep.trials, sweep.best
    done = trials[(trials["outcome"] == "converged") & (trials["lambda"] == best["lambda"])]
    for solver in ("gd", "momentum", "adam"):
        own = done[done["solver"] == solver]
        assert set(own["trial"][own["epochs"] == own["epochs"].min()]) & set(curves)
        colours = {name_of(curves[t]["colour"]) for t in own["trial"] if t in curves}
        (colour,) = colours - {"green"}
        assert f"{solver} {colour}" in legend.inner_text()
        assert legend.inner_text().count(colour) == 1
    steps = trials[trials["trial"].isin(curves) & (trials["lambda"] == best["lambda"])]
    named = re.findall(r"(?:η =|from|to|and) ([\d.]*\d)", "".join(sweep.verdict.splitlines()[2:5]))
    assert len(named) >= 10
    assert all(np.isclose(steps["eta"], float(eta), rtol=5e-3).any() for eta in named)


def test_runs_in_the_sidebar_lists_every_sweep_with_its_score_on_screen(ui, page):
    page.goto(ui.view_of(ui.reported))
    page.get_by_text("2 matching runs").wait_for()
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_text("4 matching runs").wait_for()
    for metric in ("val_loss", "test_loss", "val_roc_auc"):
        assert_on_screen(page, page.locator(".ag-header-cell").get_by_text(metric))


def test_back_from_all_sweeps_shows_the_same_charts(ui, page):
    page.goto(ui.view_of(ui.auc))
    before = sorted(map(trial_of, traces(page, OUTCOMES, 12)))
    page.get_by_role("button", name="breast_cancer").click()
    page.get_by_text("All sweeps").click()
    page.get_by_text("4 matching runs").wait_for()
    page.go_back()
    page.get_by_text("winner green").wait_for()
    assert sorted(map(trial_of, traces(page, OUTCOMES, len(before)))) == before


def test_the_legend_is_true_and_lambda_zero_and_the_metric_are_shown(ui, page):
    trials = ui.auc.trials
    page.goto(ui.view_of(ui.auc))
    legend = page.get_by_text(f"{len(trials)} trials, winner green")
    legend.wait_for()
    assert_on_screen(page, legend)
    page.get_by_text("hp/log10_lambda with 0 at -3 vs. val_roc_auc").wait_for()
    assert max(trace["y"] for trace in traces(page, SCORES, 3)) == -trials["score"].min() > 0.98

    steps = trials[trials["eta"].notna()]
    points = {trial_of(trace): trace for trace in traces(page, OUTCOMES, len(steps))}
    assert {points[trial]["x"] for trial in steps["trial"][steps["lambda"] == 0]} == {-3}
    losers = steps[steps["trial"] != ui.auc.best["trial"]]
    colours = {(row.outcome, name_of(points[row.trial]["colour"])) for row in losers.itertuples()}
    assert len(colours) == len({colour for _, colour in colours}) == 4
    assert all(f"{outcome} {colour}" in legend.inner_text() for outcome, colour in colours)

    page.goto(ui.view_of(ui.auc).replace("CHART", "TABLE"))
    assert_on_screen(page, page.locator(".ag-header-cell").get_by_text("val_roc_auc"))


def test_the_reports_links_give_their_files_and_the_report_stays(ui, page):
    page.goto(f"{ui.url}/{run_route('2', ui.reported.logged.run_id, '/artifacts/report.html')}")
    report, folder = page.frame_locator("iframe"), ui.output_dir / "sweeps" / ui.reported.name
    for suffix in ("csv", "svg"):
        link = report.locator(f'a[href$=".{suffix}"]').first
        with page.expect_download() as download:
            link.click()
        file = folder / link.get_attribute("href")
        assert download.value.suggested_filename == file.name
        assert download.value.path().read_bytes() == file.read_bytes()
    report.locator('a[href="#verdict-2"]').click()
    assert abs(report.locator("#verdict-2").evaluate("e => e.getBoundingClientRect().top")) < 50
    assert report.locator("h1").first.inner_text() == ui.reported.name


def test_a_sweep_is_logged_while_the_ui_is_open(ui):
    record = make_record(ui.output_dir, 300)
    url = f"{ui.url}/api/2.0/mlflow/runs/get?run_id={log(record).run_id}"
    with build_opener(ProxyHandler({})).open(url) as response:
        assert b"FINISHED" in response.read()
    assert_logged_once(embedded(ui.output_dir), record)


def test_sigterm_leaves_no_process_and_nothing_was_contacted(ui):
    """This ends the shared server, so it stands after the tests that use it."""
    children = psutil.Process(ui.process.pid).children(recursive=True)
    ui.process.send_signal(signal.SIGTERM)
    assert ui.process.wait(20) == 0
    assert ui.process.stdout.read() == ""
    assert children and not any(child.is_running() for child in children)
    assert not answers(urlsplit(ui.link).port)
    assert contacted(ui.guard) <= {"127.0.0.1"}


def test_a_store_that_the_sweep_names_is_served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MLflow keeps a SQL store's artifacts in the working folder
    open_database(tmp_path / "team").close()
    record = make_record(tmp_path / "outputs", 2)
    run_id = log(record, embedded_uri(tmp_path / "team")).run_id
    (record.folder / "trials.parquet").write_text("cut off")  # only the view would need it
    with start(SERVE, record.folder, 0) as process:
        try:
            url, _, route = process.stdout.readline().partition("/#")
            assert record.manifest["id"] in route, url
            url += f"/get-artifact?run_id={run_id}&path=report.html"
            with build_opener(ProxyHandler({})).open(url) as response:
                assert response.read() == b"<h1>The report</h1>"
        finally:
            process.kill()
    assert not (tmp_path / "outputs/mlflow.db").exists()


def test_it_says_so_if_the_sweep_is_not_in_the_store(tmp_path):
    log(make_record(tmp_path))
    with start(SERVE, (absent := make_record(tmp_path)).folder, 0) as process:
        try:
            assert f"The sweep {absent.name} is not in this store" in process.stdout.readline()
        finally:
            process.kill()


def test_a_folder_without_a_store_is_refused(tmp_path):
    with pytest.raises(UserError, match="etasweep run"):
        serve(tmp_path, tmp_path, 0, print)
    assert not list(tmp_path.iterdir())
