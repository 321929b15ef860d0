"""The review page in a real browser."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from review_tables import FORMATS, LABELS, SHAPES
from scipy import stats
from scipy.special import logit

from labelwise.data.manifest import Manifest
from labelwise.data.table import read_label_table
from labelwise.review import download, page, ranking
from labelwise.review.evidence import Evidence
from labelwise.review.lists import card_lists
from labelwise.runs.predictions import Predictions

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")

TRUTH = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1]] * 3, np.int8)
NAMES = [f"img{row:02}.png" for row in range(len(TRUTH))]
# Most doubted first: a false label and a missing one on one image, an image's only label, and so on.
CONTRADICTED = [(1, 1), (1, 0), (3, 2), (4, 0), (4, 2), (5, 0), (8, 2)]
HOSTILE = (
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "=cmd|' /C calc'!A0 {{ 7*7 }} <!-- \u2028 猫",
)


@pytest.fixture(scope="module")
def shared_tab():
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        tab, problems = browser.new_context(offline=True).new_page(), []
        local = ("file:", "data:", "blob:")
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
        yield tab, problems


@pytest.fixture
def tab(shared_tab):
    """Fails the test if the page raises, logs or asks the network for anything."""
    tab, problems = shared_tab
    problems.clear()
    tab.set_viewport_size({"width": 1100, "height": 600})
    yield tab
    assert not problems


def evidence_for(manifest, contradicted=CONTRADICTED):
    """A model that agrees with every annotation but the given cells, and doubts two others."""
    count = len(manifest)
    probability = np.where(manifest.targets == 1, 0.95, 0.05).astype(np.float32)
    for place, (row, column) in enumerate(contradicted):
        doubt = 10.0 ** (-5 + 4.5 * place / len(contradicted))
        probability[row, column] = doubt if manifest.targets[row, column] else 1 - doubt
    probability[[0, 2], 0] = 0.55, 0.6
    strength = np.full(probability.shape, 100, np.float32)
    strength[2] = 3
    for row in range(count):
        Image.new("RGB", (40, 30), (row % 256, 90, 200)).save(manifest.path(row), "PNG")
    judged = Predictions(
        **vars(manifest),
        logits=logit(probability),
        features=np.empty((count, 0), np.float32),
        estimated_a=probability * strength,
        estimated_b=(1 - probability) * strength,
        calibrated=probability,
        familiarity=np.linspace(0.99, 0.001, count, dtype=np.float32),
    )
    evidence = Evidence.from_predictions(judged, "train", 0.05)
    return replace(evidence, splits=np.where(np.arange(count) % 2, "val", "train"))


def show(tab, folder, evidence, table=None):
    fixes = ranking.likely_errors(evidence.probability, evidence.calibrated, evidence.targets, 200)
    offers = download.downloads([table] if table else [], evidence, fixes)
    lists = card_lists(evidence, fixes, 200, 0.05)
    html = page.render(HOSTILE[0], folder.name, evidence, lists, offers, HOSTILE)
    (folder / "review.html").write_text(html, encoding="utf-8")
    tab.goto((folder / "review.html").as_uri())
    return fixes


@pytest.fixture
def fixes(tab, tmp_path):
    return show(tab, tmp_path, evidence_for(Manifest.of(tmp_path, NAMES, LABELS, TRUTH)))


def press(tab, keys):
    for key in keys:
        tab.keyboard.press(key)


def texts(tab, selector):
    return tab.locator(f"#cards {selector}").all_text_contents()


def decisions(tab):
    return "".join(
        tab.locator("#cards .card").evaluate_all("all => all.map(card => card.dataset.decision[0])")
    )


def downloaded(tab, folder):
    with tab.expect_download() as started:
        tab.click(".download")
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def with_fixes(targets, fixes):
    targets = targets.copy()
    for fix in fixes:
        for column, present in fix.changes.items():
            targets[fix.row, column] = present
    return targets


def test_doubts_are_told_apart_in_plain_words(tab, fixes):
    assert texts(tab, ".file")[:2] == ["img00.png", "img02.png"]
    assert texts(tab, ".tag")[:2] == ["The picture is ambiguous", "The model has seen too little like it"]
    assert (
        tab.locator("#cards img").first.evaluate("async image => (await image.decode(), image.naturalWidth)")
        == 40
    )


def test_a_curve_is_the_beta_density(tab, fixes):
    outline = tab.locator("#cards .curve path").first.get_attribute("d")
    x, y = np.array([point.split() for point in outline.split("V")[0].split("L")[1:]], float).T
    density = stats.beta(55, 45).pdf(x / 100)
    np.testing.assert_allclose((100 - y) / 92, density / density.max(), atol=0.005)


def test_decisions_are_made_by_keyboard_and_survive_a_reload(tab, fixes):
    press(tab, "2arjaau")
    assert decisions(tab) == "aruauuu"
    tab.reload()
    assert decisions(tab) == "aruauuu"
    press(tab, "r")  # The first undecided card is the current one.
    assert decisions(tab) == "arrauuu"
    assert tab.inner_text("#tally") == "2 accepted · 2 rejected · 3 left"


def test_the_pointer_and_the_enlarged_card_decide_too(tab, fixes):
    tab.get_by_role("tab", name="Likely annotation errors").click()
    tab.get_by_role("button", name="Reject").nth(2).click()
    press(tab, " a")
    assert decisions(tab) == "uuauuuu"
    assert tab.inner_text("#enlarged h3") == texts(tab, "h3")[3]
    press(tab, ["Escape", "Control+a"])
    tab.get_by_role("button", name="Accept").nth(2).click()
    assert decisions(tab) == "uuuuuuu"


def test_two_tabs_keep_each_others_decisions(tab, fixes):
    other = tab.context.new_page()
    other.goto(tab.url)
    press(other, "2")
    press(tab, "2a")
    other.wait_for_selector("[data-decision=accepted]")
    press(other, "jr")
    tab.wait_for_selector("[data-decision=rejected]")
    assert decisions(tab) == decisions(other) == "aruuuuu"
    other.close()


def test_blocked_storage_is_said_and_loses_nothing(tab, fixes):
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('blocked'); }; }")
    press(tab, "2ar")
    assert decisions(tab) == "aruuuuu"
    assert "does not keep your decisions" in tab.inner_text("#message")


def test_filters_and_sorting(tab, fixes):
    press(tab, "2")
    tab.select_option("#label", "dog")
    assert sorted(texts(tab, "h3")) == ["Add “dog”?", "Add “dog”?", "Remove “dog”?"]
    tab.select_option("#sort", "familiarity")
    assert texts(tab, ".file") == ["img08.png", "img04.png", "img03.png"]
    tab.select_option("#kind", "A label may be missing")
    tab.select_option("#split", "val")
    assert tab.inner_text("#empty") == "No card passes these filters."
    tab.get_by_role("tab", name="Unfamiliar").click()
    tab.select_option("#label", "")
    assert texts(tab, ".file")[0] == "img17.png"


def test_a_long_list_is_drawn_as_it_is_reached(tab, tmp_path):
    manifest = Manifest.of(tmp_path, [f"{row}.png" for row in range(108)], LABELS, np.tile(TRUTH, (6, 1)))
    show(tab, tmp_path, evidence_for(manifest, [(row, 1) for row in range(108)]))
    press(tab, "2")
    assert tab.locator(".card").count() < 108
    press(tab, ["ArrowDown"] * 36)
    assert tab.inner_text(".current .rank") == "108"


def test_hostile_names_stay_text_and_fit_a_phone(tab, tmp_path):
    names = [f"{row}<img src=x onerror=hacked=1>&amp;\"'{'w' * 90}.png" for row in range(len(TRUTH))]
    evidence = evidence_for(Manifest.of(tmp_path, names, HOSTILE, TRUTH))
    tab.set_viewport_size({"width": 360, "height": 700})
    fixes = show(tab, tmp_path, evidence)
    for key in "132":
        press(tab, key)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.locator("img").count() == tab.locator(".card").count()
        assert set(texts(tab, ".file")) <= set(names)
    assert set(texts(tab, ".label")) == set(HOSTILE)
    assert tab.title() == f"Review of {HOSTILE[0]}"
    assert tab.evaluate("window.hacked") is None

    press(tab, "aaa")
    table = read_label_table(downloaded(tab, tmp_path))
    labels = tuple(" ".join(label.split()) for label in HOSTILE)
    np.testing.assert_array_equal(table.targets_for(labels), with_fixes(TRUTH, fixes[:3]))
    assert table.manifest.images.tolist() == evidence.images.tolist()
    assert table.splits.tolist() == evidence.splits.tolist()


def test_one_label_an_image_is_changed_in_one_step(tab, tmp_path):
    manifest = Manifest.of(tmp_path, NAMES, LABELS, np.eye(3)[np.arange(len(NAMES)) % 3])
    evidence = evidence_for(manifest, [(4, 2), (4, 1)])
    probability = evidence.probability.copy()
    probability[2] = 0.05, 0.05, 0.9
    show(tab, tmp_path, replace(evidence, logits=logit(probability)))
    press(tab, "2a")
    assert texts(tab, "h3") == ["Change “cat” to “dog”?"]
    assert read_label_table(downloaded(tab, tmp_path)).manifest.targets[4].tolist() == [0, 0, 1]


CASES = [(shape, "labels.csv") for shape in SHAPES] + [
    ("0 and 1", "windows.csv"),
    ("commas", "labels.tsv"),
    ("-1 and 1", "labels.txt"),
    ("ticks", "labels.xlsx"),
    ("long", "labels.parquet"),
]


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
    fixes = show(tab, tmp_path, evidence_for(table.manifest), table)
    if file == "labels.csv":
        assert downloaded(tab, tmp_path).read_bytes() == (tmp_path / file).read_bytes()

    press(tab, "2aaaaar")
    corrected = read_label_table(downloaded(tab, tmp_path))
    assert corrected.manifest.images.tolist() == NAMES
    assert corrected.manifest.labels == LABELS
    np.testing.assert_array_equal(corrected.manifest.targets, with_fixes(TRUTH, fixes[:5]))
    fixed = {NAMES[fix.row] for fix in fixes[:5]}
    before, after = ([row for row in t.sheet.rows if fixed.isdisjoint(row)] for t in (table, corrected))
    assert after == before
    assert all(row[-1] == notes[row[0]] for row in corrected.sheet.rows if row and row[0] in fixed)


def test_a_download_holds_no_formula(tab, tmp_path):
    rows = [
        [f"={name}", *map(str, 2 * row - 1), f"@SUM({name})"] for name, row in zip(NAMES, TRUTH, strict=True)
    ]
    FORMATS["labels.csv"](tmp_path / "labels.csv", [["image", "+a", "-b", "=c", "notes"], *rows])
    table = read_label_table(tmp_path / "labels.csv", find_images=False)
    show(tab, tmp_path, evidence_for(table.manifest), table)
    path = downloaded(tab, tmp_path)
    assert path.read_text().splitlines()[:2] == [
        "image,'+a,'-b,'=c,notes",
        "'=img00.png,1,-1,-1,'@SUM(img00.png)",
    ]
    assert read_label_table(path).manifest.labels == ("+a", "-b", "=c")


def test_a_reason_that_the_top_lacks_still_has_cards(tmp_path):
    evidence = evidence_for(Manifest.of(tmp_path, NAMES, LABELS, TRUTH))
    probability = np.tile(np.linspace(0.5, 0.2, len(NAMES), dtype=np.float32)[:, None], 3)
    strength = np.where(np.arange(len(NAMES)) < 15, 2, 200)[:, None]
    a, b = probability * strength, (1 - probability) * strength
    evidence = replace(evidence, logits=logit(probability), estimated_a=a, estimated_b=b)
    doubts = ranking.doubtful(evidence, top=4)
    assert [doubt.row for doubt in doubts] == [0, 1, 2, 3, 15]
    assert [doubt.reason for doubt in doubts] == ["unseen"] * 4 + ["ambiguous"]
