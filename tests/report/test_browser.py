"""The report in Chromium: on a desk, on a phone and on paper."""

import os
import re
import shutil
from itertools import combinations
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from pipeline import api
from pipeline.report import page
from tests.report.reading import figure_texts
from tests.report.test_figures import draw

A4 = 717  # pixels between margins of 1 cm
MANY = (
    "penalty=l2,elastic_net objective=total,average solver=gd,accelerated "
    "data.scale=standard,minmax "
    "eta=0.5/L,1/L,2.5/L,4/L lambda=0.01,1,10 epochs=200"
)
TEXT_BOXES = """() => [...document.querySelectorAll('text')].map(text => {
    const box = text.getBoundingClientRect();
    return [text.textContent, box.left, box.top + 2, box.right, box.bottom - 2];
})"""


@pytest.fixture(scope="module")
def tab():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return api.run(*MANY.split(), tracking="none", output_dir=tmp_path_factory.mktemp("many"))


def show(tab, record, width=1200, media="screen", height=800):
    path = record.folder / "report.html"
    tab.set_viewport_size({"width": width, "height": height})
    tab.emulate_media(media=media)
    tab.goto((path if path.exists() else page.build(record)).as_uri())


def assert_legible(tab, file):
    """No text covers another, and none leaves the picture."""
    tab.set_viewport_size({"width": 1600, "height": 1200})
    tab.goto(file.as_uri())
    boxes = tab.evaluate(TEXT_BOXES)
    for one, two in combinations(boxes, 2):
        apart = one[3] <= two[1] or two[3] <= one[1] or one[4] <= two[2] or two[4] <= one[2]
        assert apart, (file.name, one[0], two[0])
    right = tab.evaluate("document.documentElement.getBoundingClientRect().right")
    assert all(min(box[1:3]) >= 0 and box[3] <= right for box in boxes), file.name


def test_the_page_stands_alone_and_its_links_lead_to_files(tab, overview):
    html, requests = (overview.folder / "report.html").read_text(encoding="utf-8"), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.set_content(html)
    assert "<script" not in html and all(url.startswith("data:") for url in requests)
    assert min(tab.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")) > 300
    show(tab, overview)
    links = tab.eval_on_selector_all(".files a", "all => all.map(link => link.href)")
    assert len(links) > 2 * tab.locator("figure").count()
    assert all(os.path.isfile(unquote(urlsplit(link).path)) for link in links)  # noqa: PTH113


def test_on_a_phone_only_figures_and_tables_scroll_and_their_text_can_be_read(tab, overview):
    show(tab, overview, 390)
    assert not tab.evaluate("document.documentElement.scrollWidth > innerWidth")
    scales = tab.eval_on_selector_all("img", "all => all.map(i => i.width / i.naturalWidth)")
    assert min(scales) * 8 * 4 / 3 > 8.5, "the smallest text has 8 points"


def test_on_a_phone_the_whole_verdict_is_on_the_first_screen(tab, run, tmp_path):
    load_breast_cancer(as_frame=True).frame.to_csv(tmp_path / "tumours.csv", index=False)
    record = run("data.target=target", data__path=str(tmp_path / "tumours.csv"))
    show(tab, record, 390, height=844)
    verdict = tab.locator(".headline")
    assert verdict.inner_text().split() == record.verdict.replace("`", "").split()
    assert "The best step size" in record.verdict and "Next:" in record.verdict
    box = verdict.bounding_box()
    assert box["y"] + box["height"] <= 844 and box["x"] + box["width"] <= 390


def test_on_paper_every_column_of_a_wide_table_is_on_the_page(tab, many):
    show(tab, many, A4, "print")
    edges = tab.eval_on_selector_all(
        "td, img", "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= A4 + 1


def test_with_many_keys_swept_no_text_covers_another(tab, many):
    for file in (many.folder / "figures").iterdir():
        assert_legible(tab, file)


@pytest.mark.parametrize(("size", "form"), [(330, r"\d+ ± \d+"), (50_000, r"[\d.]+e9 ± [\d.]+e8")])
def test_a_number_reads_the_same_in_its_card_and_in_the_table(tab, run, size, form):
    X = np.random.default_rng(0).normal(size=(90, 2))
    show(tab, run("solver=exact", data=X[:, :1], y=size * X.sum(axis=1)))
    cards = tab.locator(".card b").all_inner_texts()
    assert len(cards) == 4 and re.fullmatch(form, cards[1])
    assert "e+" not in tab.locator("main").inner_text()
    cells = " ± ".join(cell.strip() for cell in tab.locator("tr.winner td").all_text_contents())
    assert re.search(f" {form} ", cells)


def test_long_names_get_labels_that_differ_and_stand_whole_in_the_table(tab, run):
    names = [
        f"Average monthly consumption of a household in {year} (kWh per head)"
        for year in (2019, 2020, 2021)
    ]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=[*names, "y"])
    record = run("solver=exact lead=path", data=table, target="y")
    show(tab, record)
    assert set(names) <= set(tab.locator("td").all_text_contents())
    for figure in ("weights", "path"):
        tab.goto((record.folder / f"figures/{figure}.svg").as_uri())
        texts = [text for text, *_ in tab.evaluate(TEXT_BOXES) if text.startswith("Average")]
        assert all(sum(str(year) in text for text in texts) == 1 for year in (2019, 2020, 2021))


@pytest.mark.parametrize(
    ("lesson", "figure"), [("step_size", "convergence"), ("sgd_vs_gd", "methods")]
)
def test_a_lesson_opens_with_its_figure_and_names_eta_as_its_text_does(tab, run, lesson, figure):
    show(tab, run(f"experiment={lesson}"))
    assert tab.locator("figure, .verdict").first.get_attribute("id") == figure
    assert "No winner" not in tab.locator("body").inner_text()
    tab.goto(tab.locator(f"#{figure} a").first.evaluate("link => link.href"))
    assert any("(2.01/L)" in text or "0.05/L" in text for text, *_ in tab.evaluate(TEXT_BOXES))


def test_on_paper_the_folded_sections_are_open(tab, overview):
    heights = "all => all.map(d => d.offsetHeight - d.querySelector('summary').offsetHeight)"
    show(tab, overview)
    assert set(tab.eval_on_selector_all("details", heights)) == {0}
    show(tab, overview, A4, "print")
    assert min(tab.eval_on_selector_all("details", heights)) > 30


@pytest.mark.parametrize("classes", [2, 5])
def test_long_and_japanese_names_neither_overprint_nor_hide_the_bars(tab, run, classes):
    rng = np.random.default_rng(0)
    names = [
        "ご自宅から最寄り駅までの主な交通手段と、その片道の所要時間（分）",
        "Weekly rent " * 9,
        "x",
    ]
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=names)
    labels = np.array(
        ["契約を更新した既存の顧客", "契約を更新しなかった顧客", "Iris-versicolor", "d", "e"]
    )
    y = labels[pd.qcut(table["x"] + rng.normal(size=200), classes, labels=False)]
    record = run("solver=exact lambda=0.01", data=table, y=y)
    show(tab, record, 390)
    picture = tab.locator("#weights img").bounding_box()
    figure = draw(record, "weights").figure
    bars = figure.axes[0].get_position()
    assert bars.width * figure.get_figwidth() > 2.4
    assert picture["x"] + bars.x1 * picture["width"] < 390
    for name in ("weights", "classes"):
        assert_legible(tab, record.folder / f"figures/{name}.svg")
        texts = " ".join(figure_texts(record, name))
        assert name == "weights" or all(label in texts for label in labels[:classes])
