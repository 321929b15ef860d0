"""What the app makes of a source's groups, copies, other columns and blanks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import refusal
from label_app import COLOURS, SMALL, App
from PIL import Image

from labelwise.data.label_files.reading import read_label_file
from labelwise.errors import LabelwiseError
from labelwise.labelling import answer_files
from labelwise.labelling.journal import Entry
from labelwise.runs.folder import RunFolder


def source(path, truth, labelled=160, **columns):
    """A list of tags for every image, of which those after the first `labelled` are blank."""
    tags = ["|".join(each for each in COLOURS if shown[each]) or "plain" for shown in truth.values()]
    tags[labelled:] = [""] * (len(tags) - labelled)
    pd.DataFrame({"image": list(truth), "tags": tags, **columns}).to_csv(path, index=False)
    return path


def written(given, **options):
    with answer_files.opened(given, given.parent / "pictures", options) as book:
        book.keep_table()
    return pd.read_csv(book.table, dtype=str, keep_default_na=False)


def assert_sides_apart(table, by):
    assert table.groupby(by).split.nunique().max() == 1
    assert 0.1 < (table.split == "val").mean() < 0.3


def patients(size=4):
    return [f"P{row % (160 // size)}" for row in range(160)]


def unlike_any_other(random):
    picture = Image.fromarray(random.integers(256, size=(6, 6, 3), dtype=np.uint8))
    return picture.resize((96, 96), Image.Resampling.BICUBIC)


def test_blanks_are_asked_and_no_group_is_on_both_sides_of_the_tagger(tmp_path, truth):
    random = np.random.default_rng(0)
    for name in truth:
        unlike_any_other(random).save(tmp_path / name)
    given = source(tmp_path / "tags.csv", truth, 140, clinic=patients(8))
    written(given, group="clinic")
    app = App(given, truth, "trainer.max_epochs=1")  # The journal remembers data.group.
    quality = app.settled()["quality"]
    assert (quality["images"], quality["groups"]) == (140, 20)
    asked = {image["name"] for it in app.answer_until_done(only="all") for image in it["images"]}
    assert asked == set(list(truth)[140:])
    run = RunFolder(Path(app.post("/api/finish")["run"]))
    app.command.finish()

    table = pd.read_csv(tmp_path / "tags-labelled.csv")
    assert table.clinic.tolist() == patients(8)
    assert_sides_apart(table, "clinic")
    val = run.predictions("val")
    assert sorted(val.images) == table.image[table.split == "val"].tolist()
    assert len(set(val.units)) == table.clinic[table.split == "val"].nunique()


def test_copies_in_a_folder_with_no_table_end_on_one_side(table, truth, tmp_path):
    random, originals = np.random.default_rng(0), {}
    for number, name in enumerate(truth):
        if number % 4 == 0:
            picture = unlike_any_other(random)
        picture.resize(((96, 96, 80, 64)[number % 4],) * 2).save(tmp_path / name)
        originals[name] = number // 4
    app = App(table, truth)
    app.post("/api/labels", names=["red"])
    app.post("/api/answers", answers=[{"image": row, "label": "red", "value": "no"} for row in range(160)])
    app.settled()
    app.stop()
    saved = pd.read_csv(table)
    assert_sides_apart(saved, saved.image.map(originals))


@pytest.mark.parametrize("split", [None, "by image"])
def test_a_patient_is_the_group_by_default(tmp_path, truth, capsys, split):
    splits = {"split": ["train", "val", "train"] * 40 + ["train"] * 40} if split else {}
    given = source(tmp_path / "tags.csv", truth, PatientID=patients(), **splits)
    assert_sides_apart(first := written(given), "PatientID")
    assert capsys.readouterr().err.count("grouped by PatientID") == 1
    assert written(given).equals(first)


def test_groups_can_be_turned_off(tmp_path, truth):
    table = written(source(tmp_path / "tags.csv", truth, patient_id=patients()), group="none")
    assert table.groupby("patient_id").split.nunique().max() == 2


def test_a_mistaken_group_is_refused_and_not_remembered(tmp_path, truth, capsys):
    given = source(tmp_path / "tags.csv", truth, clinic=patients())
    words = ["label", tmp_path / "pictures", "--table", given, *SMALL, "data.group=clinik"]
    assert "Did you mean clinic" in refusal(capsys, *words)
    assert not list(tmp_path.glob("*.journal"))


def test_a_released_journal_keeps_every_answer_and_loses_its_leak(tmp_path, truth):
    """Its splits went image by image, and it answered for an image that the source left blank."""
    given, names = source(tmp_path / "tags.csv", truth, 40, patient_id=patients()), list(truth)
    steps = [{"format": 1, "source": "tags.csv", "options": {}}, {"added": ["pink"]}]
    steps.append({"answers": [[names[40], "pink", "yes"]]})
    for row, name in enumerate(names[41:]):
        splits = {name: "train" if row % 7 else "val"}
        steps.append({"answers": [[name, "pink", "no"]], "splits": splits})
    Path(tmp_path, "tags-labelled.csv.journal").write_text("".join(f"{json.dumps(it)}\n" for it in steps))
    table = written(given)
    assert table.pink.tolist() == ["?"] * 40 + ["1"] + ["0"] * 119
    assert table.groupby("patient_id").split.nunique().max() == 1
    assert not table.chosen_by_model[table.split == "val"].any()


def test_only_a_released_journal_finds_its_sources_images_in_another_folder(tmp_path, truth, capsys):
    given = source(tmp_path / "tags.csv", {f"shoot/{Path(name).name}": truth[name] for name in truth}, 40)
    with pytest.raises(LabelwiseError, match="has no folder shoot/"):
        written(given)
    header = {"format": 1, "source": "tags.csv", "options": {}}
    Path(tmp_path, "tags-labelled.csv.journal").write_text(f"{json.dumps(header)}\n")
    table = written(given)
    assert "read as when its labelling began" in capsys.readouterr().err
    assert table.image.tolist() == list(truth)[:40]  # The blank ones are still to be asked about.
    assert table.red.tolist() == [str(int(shown["red"])) for shown in truth.values()][:40]


@pytest.mark.parametrize("label", ["pink", "weight", "split"])
def test_other_columns_are_kept_and_never_become_labels(tmp_path, truth, label):
    plain = {
        "age": [str(20 + row) for row in range(160)],
        "notes": ['a, "b"', ""] * 80,
        "camera": ["Leica", "Canon"] * 80,
        "diagnosis": ["benign", "other"] * 80,
        "places": ["Oslo|Bergen", "Rome"] * 80,
        "thumbnail": [f"small/{row}.jpg" for row in range(160)],
    }
    misleading = {"is_blurry": ["0", "1"] * 80, "Red": ["dark", "light"] * 80}
    given = source(tmp_path / "tags.csv", truth, **plain, **misleading)
    with answer_files.opened(given, tmp_path / "pictures", {}) as book:
        book.record(Entry(added=[label]))
        book.keep_table()
    for table in (pd.read_csv(book.table, dtype=str, keep_default_na=False), written(given)):
        expected = plain | {f"{heading} (not a label)": cells for heading, cells in misleading.items()}
        assert table.drop_duplicates("image").iloc[:, -8:].to_dict("list") == expected
    manifest = read_label_file(book.table).manifest
    assert (manifest.images.tolist(), set(manifest.labels)) == (list(truth), {*COLOURS, "plain", label})


def test_a_column_that_is_added_to_the_apps_table_groups_it_and_an_edited_cell_stays(tmp_path, truth):
    given = source(tmp_path / "tags.csv", truth, notes=["old"] * 160)
    table = written(given).assign(patient_id=patients())
    table.loc[3, "notes"] = "new"
    table.to_csv(tmp_path / "tags-labelled.csv", index=False)
    for again in (written(given), written(given)):
        assert_sides_apart(again, "patient_id")
        assert again.drop(columns="split").equals(table.drop(columns="split"))


def test_an_exports_bursts_go_along(tmp_path, truth):
    images = [{"id": row, "file_name": name, "seq_id": f"s{row // 4}"} for row, name in enumerate(truth)]
    marks = [{"id": row, "image_id": row, "category_id": row % 3} for row in range(160)]
    categories = [{"id": number, "name": name} for number, name in enumerate(COLOURS)]
    given = tmp_path / "traps.json"
    given.write_text(json.dumps({"images": images, "annotations": marks, "categories": categories}))
    assert_sides_apart(written(given), "seq_id")


def test_blanks_are_absent_if_the_user_says_so(tmp_path, truth):
    given = source(tmp_path / "tags.csv", truth, 100)
    other = shutil.copy(given, tmp_path / "other.csv")
    assert (len(written(given)), len(written(other, blank="absent"))) == (100, 160)


def test_blank_images_are_asked_whatever_their_split(tmp_path, truth):
    given = source(tmp_path / "tags.csv", truth, 154, split=["train", "train", "val", "test"] * 40)
    app = App(given, truth)
    app.settled()
    asked = {image["name"] for it in app.answer_until_done(only="all") for image in it["images"]}
    assert asked == set(list(truth)[154:])
