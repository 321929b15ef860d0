"""The labelling page in Chromium and in Firefox."""

import browsers
import pandas as pd
import pytest
from label_app import COLOURS, App, draw_pictures
from selenium.webdriver import Keys
from sklearn.metrics import average_precision_score

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file
from labelwise.labelling.asking import FIRST_IMAGES

MARKUP = "<img src=x onerror=window.hacked=1>"


@pytest.fixture(params=browsers.PROGRAMS)
def tab(request, launch):
    tab = launch(request.param)
    tab.resize(1200, 800)
    yield tab
    tab.open("about:blank")  # Or the page would go on asking for its server.


def idle(tab):
    tab.wait_until(lambda: tab.value("document.body.ariaBusy") == "false")


def after(tab, action, *arguments):
    """Does something that ends in a step of the page, and waits for that."""
    before = tab.each("#counts")
    action(*arguments)
    tab.wait_until(lambda: tab.each("#counts") != before)
    idle(tab)


def marks(tab):
    return "".join(tab.each("#question [data-value]", "it.dataset.value[0]"))


def answer_by_keyboard(tab, app):
    asked = app.get("/api/question")
    shown = [app.shows(image["name"], label) for image in asked["images"] for label in asked["labels"]]
    after(tab, tab.press, "".join("ny"[each] for each in shown) + Keys.ENTER)


@pytest.mark.parametrize("tab", ["chromium"], indirect=True)
@pytest.mark.usefixtures("undrawn", "short_refits")
def test_from_a_folder_with_no_table_to_a_model_that_predicts(tab, table, truth, tmp_path):
    app = App(table, truth)
    app.settled()
    tab.open(app.address)
    idle(tab)
    tab.press("\n".join(COLOURS))
    tab.click("#naming button")
    tab.wait_until(lambda: marks(tab) == "nnn")
    idle(tab)
    for _ in range(FIRST_IMAGES + 26):
        answer_by_keyboard(tab, app)
    tab.wait_until(lambda: tab.text("#map").startswith("mAP"))
    assert not [problem for problem in tab.problems() if not problem.startswith(app.origin)]
    tab.click("#finish")
    tab.click("#train")
    assert "Label table" in app.command.finish()
    tab.wait_until(lambda: "The tagger is trained" in tab.text("body"))

    run, new = tmp_path / "labels-run", tmp_path / "new"
    expected = pd.DataFrame(draw_pictures(new, 60, seed=1)).T
    result = labelwise.load(run).predict(new)
    assert average_precision_score(expected[list(result.labels)], result.probability) > 0.9
    for words in (
        ["predict", run, new, "--out", tmp_path / "tags.csv", "--precision", 0.7],
        ["review", run, "--out", tmp_path / "errors.csv"],
        ["report", run, "--out", tmp_path / "report"],
    ):
        assert main(list(map(str, words))) == 0
    assert "yes" in set(pd.read_csv(tmp_path / "tags.csv").decision)


def test_a_grid_by_mouse_keys_and_touch_through_a_reload_and_a_second_tab(tab, app, table):
    app.post("/api/labels", names=[MARKUP, "=1+1"])
    while app.get("/api/question")["kind"] != "grid":
        app.answer()
        app.settled()
    tab.open(app.address)
    idle(tab)
    tab.press("n" * 12)
    tab.click(".tile .tick", 1)
    tab.tap(".tile .unsure", 2)
    tab.click(".tile .zoom", 3)
    tab.press("y" + Keys.ESCAPE)
    assert (marks(tab), tab.text("#saved")) == ("nyuy" + "n" * 8, "Not saved yet")
    tab.driver.refresh()
    idle(tab)
    assert marks(tab) == "nyuy" + "n" * 8

    answers, first = app.get("/api/state")["answers"], tab.text("#heading")
    after(tab, tab.click, "#save")
    assert (app.get("/api/state")["answers"], tab.text("#saved")) == (answers + 12, "✓ Saved")
    assert str(answers + 12) in tab.text("#counts")
    after(tab, tab.press, "u")
    assert (marks(tab), tab.text("#heading")) == ("nyuy" + "n" * 8, first)
    after(tab, tab.press, Keys.ENTER)
    with tab.second_tab():
        idle(tab)
        answer_by_keyboard(tab, app)
        third = tab.each(".tile .tick", "it.title")
    tab.wait_until(lambda: tab.each(".tile .tick", "it.title") == third)

    tab.resize(360, 700)
    assert tab.value("document.documentElement.scrollWidth") <= 360
    assert tab.reachable("#save") == [True]
    assert tab.each("#labels .name") == [*COLOURS, MARKUP, "=1+1"]
    assert tab.value("window.hacked") is None
    app.stop()
    assert set(read_label_file(table).manifest.labels) == {*COLOURS, MARKUP, "=1+1"}
    assert ",=1+1" not in table.read_text()
    tab.wait_until(lambda: "is not running" in tab.text("#problem"))
