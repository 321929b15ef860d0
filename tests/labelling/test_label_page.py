"""The labelling page in a browser: by mouse, by keyboard, and by touch at a phone's size."""

import browsers
import pandas as pd
import pytest
from label_app import COLOURS, App, cells_in, draw_pictures
from selenium.webdriver import ActionChains, Keys
from sklearn.metrics import average_precision_score

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file

MARKUP = "<img src=x onerror=window.hacked=1>"
LONG = "a label whose name is far too long for any one line of the panel, and must still be read whole"
DESK, PHONE = (1200, 800), (360, 640)


@pytest.fixture
def tab(request, launch):
    tab = launch(getattr(request, "param", "chromium"))
    tab.resize(*DESK)
    yield tab
    tab.open("about:blank")  # Or the page would go on asking for its server.


def until(tab, read, expected):
    """Waits for it, and shows what there is in its place if it never comes."""
    try:
        tab.wait_until(lambda: read() == expected)
    finally:
        assert read() == expected


def shows(tab, selector, text):
    tab.wait_until(lambda: any(text in each for each in tab.each(selector)))


def idle(tab):
    tab.wait_until(
        lambda: tab.value("!!document.querySelector('main') && !document.querySelector('[aria-busy=true]')")
    )


def asking(tab):
    """Until a question can be answered."""
    idle(tab)
    tab.wait_until(lambda: tab.each("#save:enabled") and all(tab.each("#asking img", "it.complete")))


def after(tab, action, *arguments):
    """Does something that changes the number of answers, and waits for what comes next."""
    before = tab.each("#counts")
    action(*arguments)
    tab.wait_until(lambda: tab.each("#counts") != before)
    idle(tab)


def marks(tab):
    return "".join(tab.each("#asking [data-value]", "it.dataset.value[0]"))


def tiles(tab):
    return tab.each(".tile .tick", "it.title")


def cards(tab):
    return tab.each(".card .open", "it.title")


def answer_by_keyboard(tab, app):
    asking(tab)
    label = tab.text("#heading em")
    after(tab, tab.press, "".join("ny"[app.shows(name, label)] for name in tiles(tab)) + Keys.ENTER)


def answers(app):
    return app.get("/api/state")["answers"]


def fits_the_window(tab):
    return tab.value(
        "document.documentElement.scrollWidth <= innerWidth && document.body.scrollHeight <= innerHeight"
    )


@pytest.mark.usefixtures("undrawn", "short_refits")
def test_from_a_folder_and_some_names_to_a_tagger_and_the_final_tags(tab, table, truth, tmp_path):
    app = App(table, truth)
    tab.open(app.address)
    shows(tab, "#naming", "Name the labels")
    tab.press(", ".join(COLOURS))
    tab.click("#naming button")
    for _ in range(6):
        answer_by_keyboard(tab, app)
    assert tab.each("#labels .name") == COLOURS
    for _ in range(24):
        app.answer(only="sample")
    app.settled()
    until(tab, lambda: tab.each("#labels .verdict"), ["Accept"] * 3)
    tab.driver.refresh()
    shows(tab, "#done", "Every label is accepted")
    assert not [problem for problem in tab.problems() if not problem.startswith(app.origin)]

    tab.click("#done .primary")
    tab.click("#train")
    shows(tab, "#at-work", "Training")
    tab.driver.refresh()
    tab.wait_until(lambda: tab.each("#at-work, #trained"))
    shows(tab, "#tally", "160 pictures")
    assert "--precision 0.9" in tab.text("#trained pre")
    tab.click("#as-table")
    shows(tab, "#outcome", "labels-tags.csv")
    final = cells_in(tmp_path / "labels-tags.csv")
    assert final.items() > cells_in(table).items()
    assert sum(is_so == app.shows(*cell) for cell, is_so in final.items()) > 0.9 * 3 * len(truth)
    idle(tab)
    tab.click("#as-xmp")
    shows(tab, "#outcome", "sidecars")
    in_sidecars = {cell for cell, is_so in cells_in(tmp_path / "pictures").items() if is_so}
    assert in_sidecars == {
        (name.removeprefix("pictures/"), label) for (name, label), it in final.items() if it
    }
    idle(tab)
    tab.click("#close")
    assert "Label table" in app.command.finish()
    shows(tab, "#closed", "The app is closed")

    run, new = tmp_path / "labels-run", tmp_path / "new"
    expected = pd.DataFrame(draw_pictures(new, 60, seed=1)).T
    result = labelwise.load(run).predict(new)
    assert average_precision_score(expected[list(result.labels)], result.probability) > 0.9
    for words in (
        ["predict", run, new, "--out", tmp_path / "tags.csv", "--precision", 0.9],
        ["review", run, "--out", tmp_path / "errors.csv"],
        ["report", run, "--out", tmp_path / "report"],
    ):
        assert main(list(map(str, words))) == 0
    assert "yes" in set(pd.read_csv(tmp_path / "tags.csv").decision)


@pytest.mark.parametrize("tab", browsers.PROGRAMS, indirect=True)
def test_marks_are_kept_and_only_what_was_seen_is_saved(tab, app, table):
    tab.open(app.address)
    asking(tab)
    first, marked = tiles(tab), "nyuy" + "n" * 8
    tab.click(".tile .tick", 1)
    tab.tap(".tile .unsure", 2)
    tab.click(".tile .zoom", 3)
    tab.press("y" + Keys.ESCAPE)
    until(tab, lambda: (marks(tab), tab.text("#saved")), (marked, "Not saved yet"))
    tab.click("#labels .label", 2)
    shows(tab, "#heading", "blue")
    assert tab.text("#saved") == "Not saved yet"
    tab.click("#labels .label", 0)
    until(tab, lambda: (tiles(tab), marks(tab)), (first, marked))
    tab.driver.refresh()
    asking(tab)
    assert (tiles(tab), marks(tab)) == (first, marked)
    tab.click("#labels .edit", 0)
    tab.wait_until(lambda: tab.each("#changing"))
    tab.press_with_control("a")
    tab.press("pink" + Keys.ENTER)
    shows(tab, "#heading", "pink")
    idle(tab)
    tab.click("#undo")
    shows(tab, "#heading", "red")
    asking(tab)
    assert (tiles(tab), marks(tab)) == (first, marked)

    # The second press comes as soon as there is another question to save.
    tab.value("""void new MutationObserver((_, observer) => {
      const has = (selector) => document.querySelector(selector);
      if (!has("body[aria-busy=false] #save:enabled") || has("[data-value=unsure]")) return;
      observer.disconnect();
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
      window.pressed = true;
    }).observe(document, { subtree: true, attributes: true })""")
    tab.press(Keys.RIGHT + "y")
    after(tab, tab.press, Keys.ENTER)
    tab.wait_until(lambda: tab.value("window.pressed"))
    asking(tab)
    assert (answers(app), tab.text("#saved")) == (12, "✓ Saved")

    after(tab, tab.click, "#undo")
    asking(tab)
    assert (tiles(tab), marks(tab), answers(app)) == (first, marked, 0)
    after(tab, tab.press, Keys.ENTER)
    assert (answers(app), tab.each(".message:popover-open")) == (12, [])
    asking(tab)
    tab.click("#tick-all")
    until(tab, lambda: marks(tab), "y" * 12)
    tab.click("#clear")
    until(tab, lambda: marks(tab), "n" * 12)
    after(tab, tab.click, "#save")
    second = tiles(tab)
    tab.press("s")
    tab.wait_until(lambda: set(tiles(tab)).isdisjoint(second))
    assert (answers(app), all(tab.reachable(".keys .hints > :not([hidden])"))) == (24, True)

    with tab.second_tab():
        answer_by_keyboard(tab, app)
        third = tiles(tab)
    until(tab, lambda: tiles(tab), third)

    tab.resize(*PHONE)
    tab.driver.refresh()
    asking(tab)
    seen = [name for name, is_seen in zip(third, tab.reachable(".tile .tick"), strict=True) if is_seen][:4]
    tab.tap(".tile .tick", 0)
    after(tab, tab.tap, "#save")
    assert app.found(step=app.get("/api/history")["steps"][0]["number"]) == sorted(seen)
    asking(tab)
    tab.scroll_to(".tile", 11)
    assert (tab.reachable("#heading, #save"), fits_the_window(tab)) == ([True, True], True)
    app.stop()
    shows(tab, "#problem", "is not running")


def test_heat_a_lost_picture_whole_images_and_an_old_copy_of_the_table(tab, app, table):
    for _ in range(6):
        app.answer()
    app.settled()
    tab.open(f"{app.address}&label=red")
    asking(tab)
    assert not tab.each("canvas")
    tab.press("h")
    tab.wait_until(lambda: tab.each("canvas"))
    tab.driver.refresh()
    tab.wait_until(lambda: tab.each("canvas"))
    tab.click("#heat")
    until(tab, lambda: tab.each("canvas"), [])

    lost = tiles(tab)[0]
    app.give([app.names.index(lost)], "red", "yes")
    tab.press("a")
    tab.value("document.querySelector('.tile img').src = '/nowhere'")
    shows(tab, ".tile", "cannot be shown")
    after(tab, tab.press, "x" + Keys.ENTER)
    tab.wait_until(lambda: answers(app) == 7 * 12)
    assert lost in app.found(label="red", state="yes")

    app.command.wait_until(lambda: len(cells_in(table)) == 7 * 12)
    old_copy = table.read_bytes()
    more = [f"thing {number}" for number in range(10)]
    app.post("/api/labels", names=more)
    tab.click("#sample")
    shows(tab, "#heading", "What does this picture show")
    asking(tab)
    row = [app.names.index(tab.find(".shown").get_attribute("title"))]
    after(tab, tab.press, "fthing 7" + Keys.ENTER * 3)
    given = app.get("/api/images", ids=row)["images"][0]["answers"]
    assert {label: given[label] for label in more} == dict.fromkeys(more, "no") | {"thing 7": "yes"}

    app.command.wait_until(lambda: len(cells_in(table)) > 7 * 12)
    table.with_name("saving").write_bytes(old_copy + b"\n")
    table.with_name("saving").replace(table)
    shows(tab, "#disputed", "without some answers")
    tab.click("#take-edit")
    until(tab, lambda: (tab.each("#labels .name"), tab.each("#disputed")), (COLOURS, []))
    assert answers(app) == 7 * 12


def test_the_gallery_finds_and_corrects_and_the_history_takes_that_back(tab, app, table):
    app.give(range(3), "red", "yes")
    tab.open(app.address)
    idle(tab)
    tab.click("#to-gallery")
    shows(tab, ".chip[data-value=yes]", "red")
    tab.choose("#of-label", "red")
    tab.choose("#in-state", "yes")
    until(tab, lambda: cards(tab), app.names[:3])
    tab.driver.refresh()
    until(tab, lambda: cards(tab), app.names[:3])
    tab.click(".card [value=no]", 1)
    until(tab, lambda: tab.each(".card", "it.dataset.value"), ["yes", "no", "yes"])
    tab.driver.back()
    shows(tab, "#found", "160 pictures")

    tab.press("/15" + Keys.ENTER)
    found = [name for name in app.names if "15" in name]
    until(tab, lambda: sorted(cards(tab)), found)
    found = cards(tab)
    tab.click(".card .pick", 0)
    ActionChains(tab.driver).key_down(Keys.SHIFT).click(tab.find(".card .open", 2)).key_up(
        Keys.SHIFT
    ).perform()
    after(tab, tab.click, "#selection [value=unsure]")
    assert set(app.found(state="unsure")) == set(found[:3])
    tab.press(Keys.RIGHT + "yn")
    until(tab, lambda: tab.each(".card", "it.dataset.value ?? ''")[:6], ["unsure"] * 3 + ["yes", "no", ""])
    after(tab, tab.press, "a" + Keys.BACKSPACE)
    assert answers(app) == 3
    after(tab, tab.press, "u")
    assert answers(app) == 8
    after(tab, tab.press, "r")

    tab.resize(*PHONE)
    tab.tap(".card .open", 0)
    shows(tab, ".details", "green")
    green = tab.each(".details .name").index("green")
    after(tab, tab.tap, ".details [value=yes]", green)
    assert app.found(label="green", state="yes") == found[:1]
    tab.driver.back()
    until(tab, lambda: tab.each("dialog[open]"), [])
    assert fits_the_window(tab)
    tab.tap(".card .open", 1)
    shows(tab, ".details .path", found[1])
    tab.tap("#alike")
    until(tab, lambda: cards(tab)[:4], app.found(like=app.names.index(found[1]))[:4])
    tab.tap("#to-history")
    shows(tab, ".step", "“red”: 3 yes")
    after(tab, tab.tap, ".step > button", -2)
    assert (app.found(label="red", state="yes"), app.found(label="red", state="no")) == ([], app.names[1:2])
    assert fits_the_window(tab)


def test_labels_are_added_renamed_and_merged_and_stay_text(tab, app, table):
    app.give(range(3), "red", "yes")
    app.give(range(2, 5), "green", "yes")
    tab.open(f"{app.address}&view=gallery&label=red")
    idle(tab)
    tab.click("#adding input")
    tab.press(f'=1+1, "{LONG}", constructor' + Keys.ENTER)
    until(tab, lambda: tab.each("#labels .name"), [*COLOURS, "=1+1", LONG, "constructor"])
    assert all(
        tab.each(
            "#labels .name", "it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight + 1"
        )
    )
    idle(tab)
    tab.click("#labels .edit", 0)
    tab.wait_until(lambda: tab.each("#changing"))
    tab.press_with_control("a")
    tab.press("Blue" + Keys.ENTER)
    shows(tab, "dialog .caution", "a label already")
    idle(tab)
    tab.press_with_control("a")
    tab.press(MARKUP + Keys.ENTER)
    until(tab, lambda: tab.each("#of-label", "it.value"), [MARKUP])
    for button, name in (("#undo", "red"), ("#redo", MARKUP)):
        idle(tab)
        tab.click(button)
        until(tab, lambda: tab.each("#of-label", "it.value"), [name])
    idle(tab)
    tab.click("#labels .edit", 1)
    tab.wait_until(lambda: tab.each("#merging"))
    tab.choose("#merging select", MARKUP)
    after(tab, tab.click, "#merging button")
    assert sorted(app.found(label=MARKUP, state="yes")) == app.names[:5]
    tab.press("/" + MARKUP + Keys.ENTER)
    shows(tab, "#cards", "No picture matches")
    for view, text in (("gallery", "160"), ("history", f"“green” became “{MARKUP}”"), ("finish", MARKUP)):
        tab.click(f"#to-{view}")
        shows(tab, "main > section", text)
    assert tab.value("window.hacked") is None
    app.stop()
    assert read_label_file(table).manifest.labels == (MARKUP, "blue", "=1+1", LONG, "constructor")
    assert ",=1+1" not in table.read_text()


def test_a_batch_shows_its_audit_and_a_huge_gallery_keeps_few_cards(tab, table, truth, write_tags):
    app = App(table, truth, "--tags", write_tags(truth)[0])
    tab.open(app.address)
    answer_by_keyboard(tab, app)
    assert tab.text("#purpose") == "Audit"
    shows(tab, "#labels .range", "Right")
    tab.click("#asks")
    shows(tab, "#purpose", "Asks")
    assert (tab.text("#heading em"), set(marks(tab))) == ("green", {"y"})
    app.answer_until_done()
    audits = [label["batch"]["audit"] for label in app.settled()["labels"]]
    shows(tab, "#done", "The batch is answered")
    shows(tab, "#labels li:first-child .range", f"{int(100 * audits[0]['precision'][0])}–100 %")
    assert tab.each("#labels .verdict")[::2] == ["Accept", "Check by hand"]
    tab.click("#to-finish")
    shows(tab, "#tally", "from tags.csv")

    # The server's side of so many is in the benchmark.
    tab.value("""void (window.fetch = ((real) => async (url, options) => {
      const ids = new URL(url, location).searchParams.get("ids")?.split(",").map(Number);
      const images = ids?.map((id) => ({ id, name: `${id}`, answers: {}, tags: [], chances: {} }));
      if (url.startsWith("/api/gallery")) return Response.json({ ids: [...Array(100_000).keys()] });
      return images ? Response.json({ images }) : real(url, options);
    })(fetch))""")

    def shows_the_last():
        """The grid goes back to its place when it learns its width, which may come after the count."""
        tab.value("void (document.getElementById('cards').scrollTop = 1e9)")
        return cards(tab)[-1:] == ["99999"] and tab.reachable(".card .open")[-1]

    for size in (DESK, PHONE):
        tab.resize(*size)
        tab.click("#to-gallery")
        shows(tab, "#found", "100,000 pictures")
        tab.wait_until(shows_the_last)
        assert len(tab.each(".card")) < 50
        tab.click("#to-history")
