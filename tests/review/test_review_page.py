"""The review page in Chromium and in Firefox."""

import csv
import json

import browsers
import numpy as np
import pytest
from made_up_runs import assessment
from PIL import Image
from review_tables import FORMATS, LABELS, SHAPES
from scipy import stats
from scipy.special import logit
from selenium.webdriver import Keys

from labelwise.data.images import DEFAULT_DECODING
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_table import read_label_table
from labelwise.review import download, page
from labelwise.review.card_pictures import CardPictures
from labelwise.review.evidence import Evidence
from labelwise.review.lists import doubt_list, error_list, unfamiliar_list, with_reasons
from labelwise.review.neighbours import Neighbours
from labelwise.review.ranking import Fix
from labelwise.review.thumbnails import thumbnails

TRUTH = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1]] * 3, np.int8)
NAMES = [f"img{row:02}.png" for row in range(len(TRUTH))]
# A false label and a missing one on one image, an image's only label, and so on.
FIXES = [
    Fix(1, remove=1),
    Fix(1, add=0),
    Fix(3, remove=2),
    Fix(4, add=0),
    Fix(4, add=2),
    Fix(5, remove=0),
    Fix(8, add=2),
]
HOSTILE = (
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "=cmd|' /C calc'!A0 {{ 7*7 }} <!-- \u2028 猫",
)
DESK, PHONE = (1100, 700), (360, 700)  # Three columns of cards, and one

chromium_alone = pytest.mark.parametrize("tab", ["chromium"], indirect=True)


@pytest.fixture(params=browsers.PROGRAMS)
def tab(request, launch):
    """Fails the test if the page raises, logs or asks the network for anything."""
    tab = launch(request.param)
    tab.resize(*DESK)
    yield tab
    problems = tab.problems()
    tab.value("localStorage.clear()")
    assert not problems


def evidence_for(manifest):
    """A model that agrees with every annotation, but for three doubts in two images."""
    count = len(manifest)
    probability = np.where(manifest.targets == 1, 0.95, 0.05).astype(np.float32)
    probability[[0, 2], 0] = 0.55, 0.6
    probability[0, 2] = 0.3
    judged = assessment(
        manifest,
        logit(probability),
        np.empty((count, 0), np.float32),
        a=100 * probability,
        b=100 * (1 - probability),
        calibrated=probability,
        familiarity=np.linspace(0.99, 0.001, count, dtype=np.float32),
    )
    return Evidence.on(judged, "train", 0.05).with_columns(
        splits=np.where(np.arange(count) % 2, "val", "train")
    )


def pictures_for(manifest):
    """The first image's neighbours alone disagree. Its last label has a map and neighbours of its own."""
    paths = dict(enumerate(manifest.paths()))
    for row, path in paths.items():
        Image.new("RGB", (40, 30), (row, 90, 200)).save(path, "PNG")
    small = thumbnails(paths, 40, DEFAULT_DECODING, "the images")
    cells = list(np.ndindex(manifest.targets.shape))
    heat = dict.fromkeys(cells, np.eye(4, 6, 5, np.float32))  # A peak in the top right corner
    nearest = {cell: Neighbours([6, 11], [7], 0 if cell[0] else 4, 10, 50, 100) for cell in cells}
    heat[0, 2], nearest[0, 2] = np.eye(4, 6, -3, np.float32), Neighbours([1, 3], [9], 9, 10, 50, 100)
    return CardPictures(small, heat, nearest, dict(enumerate(manifest.images.tolist())), small)


def write_page(folder, manifest, fixes=FIXES, table=None, pictures=None, run="a run"):
    evidence, pictures = evidence_for(manifest), pictures or CardPictures()
    lists = [
        doubt_list(evidence, 200),
        error_list(evidence, fixes, len(fixes)),
        unfamiliar_list(evidence, 200, 0.05),
    ]
    lists = with_reasons(lists, evidence, pictures.neighbours)
    offers = download.downloads([table] if table else [], evidence, fixes)
    html = page.render(HOSTILE[0], run, evidence, lists, offers, HOSTILE, pictures)
    (folder / "review.html").write_text(html, encoding="utf-8")
    return (folder / "review.html").as_uri()


@pytest.fixture(scope="module")
def usual_page(tmp_path_factory):
    manifest = Manifest.of(tmp_path_factory.mktemp("page"), NAMES, LABELS, TRUTH)
    return write_page(manifest.root, manifest, pictures=pictures_for(manifest))


@pytest.fixture
def errors(tab, usual_page):
    """The tab, on the usual page's list of errors."""
    tab.open(f"{usual_page}#errors")
    return tab


def decisions(tab):
    return "".join(tab.each("#cards .card", "it.dataset.decision[0]"))


def with_fixes(targets, fixes):
    targets = targets.copy()
    for fix in fixes:
        for column, present in fix.changes.items():
            targets[fix.row, column] = present
    return targets


def test_a_card_shows_its_evidence_and_a_doubt_its_reason(errors):
    assert errors.each("#cards .card:first-child .chip") == ["cat", "dog"]
    assert errors.each("#cards .card:first-child .having img", "it.alt") == ["img06.png", "img11.png"]
    assert errors.each("#cards .card:first-child .lacking img", "it.alt") == ["img07.png"]
    errors.press("1")
    assert errors.each("#cards .file") == ["img00.png", "img02.png"]
    assert errors.each("#cards .card", "it.querySelector('.tag')?.textContent") == [
        "Similar images go both ways",
        "Similar images mostly lack it",
    ]
    assert errors.each("#cards .step")[1].startswith("Your label differs from theirs")
    assert "4 of the 10" in errors.text("#cards .neighbours")


def test_a_heat_map_lies_on_its_picture_and_leaves_its_peak_bright(errors):
    def brightness():
        errors.wait_until(lambda: errors.value("[...document.images].every((it) => it.complete)"))
        frame = errors.screenshot("#cards .frame")
        assert frame.width / frame.height == pytest.approx(4 / 3, abs=0.02)
        return np.asarray(frame.convert("L").resize((6, 4), Image.Resampling.NEAREST), float)

    with_heat = brightness()
    errors.press("h")
    kept = with_heat / brightness()
    assert kept[0, 5] > 0.95
    assert kept[1:3].max() < 0.7


def test_a_curve_is_the_beta_density(errors):
    errors.press("1")
    outline = errors.each("#cards .curve path", "it.getAttribute('d')")[0]
    x, y = np.array([point.split() for point in outline.split("V")[0].split("L")[1:]], float).T
    density = stats.beta(55, 45).pdf(x / 100)
    np.testing.assert_allclose((100 - y) / 92, density / density.max(), atol=0.005)


@pytest.mark.parametrize("window", [DESK, PHONE], ids=["desk", "phone"])
def test_after_scrolling_a_key_decides_a_card_in_view(errors, window):
    errors.resize(*window)
    errors.scroll_to("#cards .card", 3)
    in_view = errors.reachable("#cards .card")
    errors.press("a")
    assert decisions(errors).count("a") == 1
    assert not in_view[0]
    assert in_view[decisions(errors).index("a")]


def test_a_key_after_a_click_decides_the_next_open_card(errors):
    errors.click("#cards .actions .accepted")
    errors.press("r")
    assert decisions(errors) == "aruuuuu"
    errors.press(" ")
    errors.click(".enlarged .actions .accepted")
    errors.press("r")
    assert decisions(errors)[:3] == "ara"


def test_a_key_at_the_end_of_the_list_changes_nothing(errors):
    errors.press("aaaaaaa" + "rjr")
    assert decisions(errors) == "aaaaaaa"
    errors.press("kr")  # On a card that the user went to, it does.
    assert decisions(errors) == "aaaaara"


def test_decisions_and_their_undoing_survive_a_reload(errors):
    errors.press("arja" + "kkkk" + "r")
    errors.reload()
    assert decisions(errors) == "rruauuu"
    assert errors.text("#tally") == "1 accepted · 2 rejected · 4 left"
    errors.press("u")
    assert decisions(errors) == "aruauuu"
    errors.reload()
    errors.click("#undo")
    assert decisions(errors) == "aruuuuu"


@chromium_alone
def test_the_storage_is_left_alone_until_the_browser_has_answered(tab, usual_page):
    """Or Chromium cuts a few loads in a hundred off from it, and their decisions are lost."""
    watch = tab.driver.script.pin("""() => {
      window.steps = [];
      const query = navigator.locks.query.bind(navigator.locks);
      navigator.locks.query = () => query().then(() => steps.push("answer"));
      Storage.prototype.getItem = () => (steps.push("read"), null);
    }""")
    try:
        tab.open(usual_page)
    finally:
        tab.driver.script.unpin(watch)
    assert tab.value("steps")[:2] == ["answer", "read"]


def test_a_double_click_accepts(errors):
    errors.click("#cards .actions .accepted", times=2)
    assert decisions(errors) == "auuuuuu"


@pytest.mark.parametrize("run", ["a run", "the next run"])
def test_a_page_written_again_keeps_its_fixes_and_names_those_it_dropped(tab, tmp_path, run):
    manifest = Manifest.of(tmp_path, NAMES, LABELS, TRUTH)
    tab.open(write_page(tmp_path, manifest) + "#errors")
    tab.press("ara")
    assert not tab.text("#dropped")
    write_page(tmp_path, manifest, FIXES[:0:-1], run=run)
    tab.reload()
    assert decisions(tab) == "uuuuar"
    tab.wait_until(lambda: tab.reachable("#dropped li") == [True])
    with tab.download("#dropped .save", tmp_path).open(encoding="utf-8-sig") as saved:
        assert list(csv.reader(saved))[1:] == [["img01.png", "cat", "remove"]]
    corrected = read_label_table(tab.download(".download", tmp_path), find_images=False)
    np.testing.assert_array_equal(corrected.targets_for(LABELS), with_fixes(TRUTH, [FIXES[2]]))


@chromium_alone
@pytest.mark.parametrize(
    ("names", "targets", "named"),
    [
        ([f"other/{name}" for name in NAMES], TRUTH, ""),
        (NAMES, np.full_like(TRUTH, -1), ""),
        (NAMES, with_fixes(TRUTH, FIXES[:2]), ""),
        (NAMES, with_fixes(TRUTH, FIXES[:1]), "add “bird”: img01.png"),
    ],
    ids=["other images", "no table", "both made", "one made"],
)
def test_only_a_fix_that_the_table_still_lacks_is_named(tab, tmp_path, names, targets, named):
    tab.open(write_page(tmp_path, Manifest.of(tmp_path, NAMES, LABELS, TRUTH)) + "#errors")
    tab.press("aa")
    write_page(tmp_path, Manifest.of(tmp_path, names, LABELS, targets), [])
    tab.reload()
    tab.wait_until(lambda: tab.each("#dropped strong") != [""])
    assert tab.text("#dropped ul") == named
    assert bool(tab.text("#dropped")) == bool(named)


@chromium_alone
@pytest.mark.parametrize("run", ["a run", "the next run"])
def test_the_decisions_of_format_1_are_kept(tab, tmp_path, run):
    """As the first release's page left them."""
    tab.open(write_page(tmp_path, Manifest.of(tmp_path, NAMES, LABELS, TRUTH), run=run) + "#errors")
    made = [[f"{tmp_path}/img01.png\n+bird", "accepted"], [f"{tmp_path}/img03.png\n-dog", "rejected"]]
    left = {
        "labelwise-review-1-a run": made,
        "labelwise-review-1-a run-history": [[fix, "undecided"] for fix, _ in made[::-1]],
        f"labelwise-review-at-{tmp_path}/review.html": "labelwise-review-1-a run",
    }
    for key, value in left.items():
        tab.value("localStorage.setItem(...arguments)", key, json.dumps(value))
    tab.reload()
    assert decisions(tab) == "uaruuuu"
    tab.press("u")
    tab.reload()
    assert decisions(tab) == "uuruuuu"


@pytest.mark.parametrize("window", [DESK, PHONE], ids=["desk", "phone"])
def test_a_reload_keeps_the_filters_and_the_place(errors, window):
    def view():
        tops = errors.each("#cards .card", "Math.round(it.getBoundingClientRect().top)")
        return errors.each("select", "it.value"), errors.each("#cards h3"), tops

    errors.resize(*window)
    errors.choose("#label", "dog")
    errors.choose("#sort", "familiarity")
    errors.click("#cards .accepted", 1)
    before = view()
    errors.reload()
    assert view() == before
    assert before[0] == ["dog", "", "", "", "familiarity"]
    assert errors.value("scrollY") > 0


def test_on_a_phone_the_only_buttons_in_view_are_the_current_cards(errors):
    errors.resize(360, 900)
    errors.press("aa")
    errors.open(errors.value("location.href"))
    assert errors.reachable("#cards .accepted") == [False, False, True, False, False, False, False]


def test_back_closes_each_dialog_and_then_returns_to_the_last_view(errors):
    def back_to(dialogs, titles):
        errors.value("history.back()")
        errors.wait_until(
            lambda: (len(errors.each("dialog[open]")), errors.each("#cards h3")) == (dialogs, titles)
        )

    every = errors.each("#cards h3")
    errors.choose("#label", "dog")
    dogs = errors.each("#cards h3")
    errors.click("[data-list=doubtful]")
    errors.press("  ")  # A dialog that was closed is no step.
    errors.wait_until(lambda: errors.value("history.state.dialogs") == 0)
    errors.press(" ")
    errors.click(".enlarged .neighbour")
    for dialogs in (1, 0):
        back_to(dialogs, ["Unsure of “dog”"])
    back_to(0, dogs)
    back_to(0, every)


@chromium_alone
def test_under_a_labels_filter_a_card_is_about_that_label(errors):
    errors.press("1")
    heat = errors.each("#cards canvas", "it.toDataURL()")[0]
    errors.choose("#label", "dog")
    assert errors.each("#cards :is(h3, .tag, .pill.heat)") == [
        "Most like “dog”",
        "Unsure of “dog”",
        "Similar images mostly have it",
    ]
    assert errors.each("#cards .neighbour", "it.title") == ["img01.png", "img03.png", "img09.png"]
    assert errors.each("#cards canvas", "it.toDataURL()") != [heat]


@chromium_alone
@pytest.mark.parametrize("window", [DESK, PHONE], ids=["desk", "phone"])
def test_a_neighbour_is_enlarged_beside_the_cards_image_and_no_key_decides_behind_it(errors, window):
    errors.resize(*window)
    errors.click("#cards .neighbour", 1)
    assert errors.each(".pair bdi") == ["img11.png", "img01.png"]
    assert errors.reachable(".pair img") == [True, True]
    assert errors.each(".pair img", "it.clientWidth")[0] > 250
    errors.press("aj")
    assert errors.text(".pair figcaption") == "A training image without “cat”\nimg07.png"
    errors.press(Keys.ESCAPE)
    assert decisions(errors) == "uuuuuuu"


@chromium_alone
def test_a_long_name_is_shown_whole(tab, tmp_path):
    names = [f"patient{row}/{'scan_' * 20}.png" for row in range(len(TRUTH))]
    tab.resize(*PHONE)
    tab.open(write_page(tmp_path, Manifest.of(tmp_path, names, LABELS, TRUTH)))
    assert tab.each(".file") == [names[0], names[2]]
    assert tab.each(".file", "it.scrollWidth <= it.clientWidth") == [True, True]


def test_an_enlarged_card_on_a_phone_has_next_previous_and_close(errors):
    errors.resize(320, 600)
    errors.tap("#cards .picture")
    assert errors.each(".enlarged[open]", "it.scrollWidth - it.clientWidth") == [0]
    for button, title in [("Next", "Add “bird”?"), ("Previous", "Remove “cat”?")]:
        errors.scroll_to(".enlarged .source")
        assert set(errors.reachable(".enlarged[open] > header button")) == {True}
        errors.tap(f".enlarged [aria-label={button}]")
        assert errors.text(".enlarged h3") == title
    errors.tap(".enlarged .close")
    assert not errors.each("dialog[open]")


@pytest.mark.parametrize("window", [DESK, PHONE], ids=["desk", "phone"])
def test_the_key_to_the_page_stays_in_reach(errors, window):
    errors.resize(*window)
    errors.scroll_to("#cards .card", 3)
    assert errors.reachable(".open-legend") == [True]
    scrolled = errors.value("scrollY")
    errors.click(".open-legend")
    assert "Heat map" in errors.text(".legend")
    errors.press("a" + Keys.ESCAPE)
    assert errors.value("scrollY") == scrolled > 0
    assert decisions(errors) == "uuuuuuu"


def test_the_enlarged_card_takes_keys_and_the_browsers_own_are_left_alone(errors):
    errors.press("j a")
    assert errors.text(".enlarged h3") == errors.each("#cards h3")[2]
    errors.press(Keys.ESCAPE)
    errors.press_with_control("a")
    assert decisions(errors) == "uauuuuu"
    errors.click("#cards .verdict", 1)
    assert decisions(errors) == "uuuuuuu"


@chromium_alone
def test_two_tabs_keep_each_others_decisions(errors):
    errors.press("a")
    with errors.second_tab():
        errors.press("r")
    errors.wait_until(lambda: decisions(errors) == "aruuuuu")


@chromium_alone
def test_blocked_storage_is_said_and_loses_nothing(errors):
    errors.value("void (Storage.prototype.setItem = () => { throw new Error('blocked'); })")
    errors.press("ar")
    assert decisions(errors) == "aruuuuu"
    assert "does not keep your decisions" in errors.text(".message")


@chromium_alone
def test_filters_and_sorting(errors):
    errors.choose("#label", "dog")
    assert sorted(errors.each("#cards h3")) == ["Add “dog”?", "Add “dog”?", "Remove “dog”?"]
    errors.choose("#sort", "familiarity")
    assert errors.each("#cards .file") == ["img08.png", "img04.png", "img03.png"]
    errors.choose("#kind", "A label may be missing")
    errors.choose("#split", "val")
    assert errors.text("#empty") == "No card passes these filters."


@chromium_alone
def test_a_long_list_is_drawn_as_it_is_reached(tab, tmp_path):
    manifest = Manifest.of(tmp_path, [f"{row}.png" for row in range(54)], LABELS, np.tile(TRUTH, (3, 1)))
    tab.open(write_page(tmp_path, manifest, [Fix(row, add=1) for row in range(54)]) + "#errors")
    assert len(decisions(tab)) < 54
    tab.press(Keys.DOWN * 18)
    assert tab.text(".current .rank") == "54"


def test_hostile_names_stay_text_and_fit_a_phone(tab, tmp_path):
    names = [f"{row}<img src=x onerror=hacked=1>&amp;\"'{'w' * 90}.png" for row in range(len(TRUTH))]
    manifest = Manifest.of(tmp_path, names, HOSTILE, TRUTH)
    tab.resize(*PHONE)
    tab.open(write_page(tmp_path, manifest, pictures=pictures_for(manifest)))
    for key in "132":
        tab.press(key)
        assert tab.value("document.documentElement.scrollWidth") <= PHONE[0]
        assert {*tab.each("img", "it.alt"), *tab.each(".file")} <= set(names)
    assert set(tab.each(".label")) == set(HOSTILE)
    assert tab.value("document.title") == f"Review of {HOSTILE[0]}"
    assert tab.value("window.hacked") is None

    tab.scroll_to("#cards .card")
    tab.press("aaa")
    table = read_label_table(tab.download(".download", tmp_path))
    labels = tuple(" ".join(label.split()) for label in HOSTILE)
    np.testing.assert_array_equal(table.targets_for(labels), with_fixes(TRUTH, FIXES[:3]))
    assert table.manifest.paths() == manifest.paths()
    assert table.splits.tolist() == ["train", "val"] * 9


@chromium_alone
def test_one_label_an_image_is_changed_in_one_step(tab, tmp_path):
    manifest = Manifest.of(tmp_path, NAMES, LABELS, np.eye(3)[np.arange(len(NAMES)) % 3])
    tab.open(write_page(tmp_path, manifest, [Fix(4, add=2, remove=1)]))
    tab.press("2a")
    assert tab.each("#cards h3") == ["Change “cat” to “dog”?"]
    table = read_label_table(tab.download(".download", tmp_path), find_images=False)
    assert table.manifest.targets[4].tolist() == [0, 0, 1]


CASES = [(shape, "labels.csv") for shape in SHAPES] + [
    ("0 and 1", "windows.csv"),
    ("commas", "labels.tsv"),
    ("-1 and 1", "labels.txt"),
    ("ticks", "labels.xlsx"),
    ("long", "labels.parquet"),
]


@chromium_alone
@pytest.mark.parametrize(("shape", "file"), CASES)
def test_the_download_is_the_users_table_with_the_accepted_fixes(tab, tmp_path, shape, file):
    header, rows_for = SHAPES[shape]
    notes = {name: f'café "{row}", 1;2' for row, name in enumerate(NAMES)}
    body = [
        [*cells, notes[name]] for name, row in zip(NAMES, TRUTH, strict=True) for cells in rows_for(name, row)
    ]
    FORMATS[file](tmp_path / file, [[*header, "notes"], *body])
    table = read_label_table(tmp_path / file, find_images=False)
    np.testing.assert_array_equal(table.manifest.targets, TRUTH)
    tab.open(write_page(tmp_path, table.manifest, table=table))
    if file == "labels.csv":
        assert tab.download(".download", tmp_path).read_bytes() == (tmp_path / file).read_bytes()

    tab.press("2aaaaar")
    corrected = read_label_table(tab.download(".download", tmp_path), find_images=False)
    assert corrected.manifest.images.tolist() == NAMES
    assert corrected.manifest.labels == LABELS
    np.testing.assert_array_equal(corrected.manifest.targets, with_fixes(TRUTH, FIXES[:5]))
    fixed = {NAMES[fix.row] for fix in FIXES[:5]}
    before, after = ([row for row in t.sheet.rows if fixed.isdisjoint(row)] for t in (table, corrected))
    assert after == before
    found = {(row[0], row[-1]) for row in corrected.sheet.rows if row and row[0] in fixed}
    assert found == {(name, notes[name]) for name in fixed}


@chromium_alone
def test_a_download_holds_no_formula(tab, tmp_path):
    rows = [
        [f"={name}", *map(str, 2 * row - 1), f"@SUM({name})"] for name, row in zip(NAMES, TRUTH, strict=True)
    ]
    FORMATS["labels.csv"](tmp_path / "labels.csv", [["image", "+a", "-b", "=c", "notes"], *rows])
    table = read_label_table(tmp_path / "labels.csv", find_images=False)
    tab.open(write_page(tmp_path, table.manifest, table=table))
    path = tab.download(".download", tmp_path)
    assert path.read_text().splitlines()[:2] == [
        "image,'+a,'-b,'=c,notes",
        "'=img00.png,1,-1,-1,'@SUM(img00.png)",
    ]
    assert read_label_table(path, find_images=False).manifest.labels == ("+a", "-b", "=c")
