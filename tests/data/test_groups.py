"""A patient, video or the like is on one side of every split, with no option given."""

import base64
import gzip
import json
from types import SimpleNamespace

import pytest
from layouts import jpeg, write

from labelwise.data.folder import read_folder
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.leaks import without_leaks
from labelwise.review.download import downloads
from labelwise.workflows.check import check

COUNT, PETS = 60, ("cat", "dog")


def table(path, rows=range(COUNT), name="{row}.jpg", **columns):
    """Each of `columns` gives a row's cell. Rows 0 to 2 are of one source, and so on."""
    lines = [["image", "labels", *columns]]
    for row in rows:
        cells = (f'"{cell(row)}"' for cell in columns.values())
        lines.append([name.format(row=row, source=row // 3), PETS[row % 2], *cells])
    return write(path, "".join(",".join(line) + "\n" for line in lines))


def rows_of(manifest):
    return [int(image.rpartition("/")[2].partition(".")[0]) for image in manifest.images.tolist()]


def crossing(splits, size=3):
    return {row // size for row in rows_of(splits.train)} & {row // size for row in rows_of(splits.val)}


def in_threes(row):
    return row // 3


@pytest.mark.parametrize(
    "heading",
    [
        *("patient_id", "PatientID", "Patient ID", "PATIENTID", "patient", "pat_id", "id_patient", "subject"),
        *("anon_patient_id", "patient_no", "subject_id", "participant", "lesion_id", "lesion", "seq_id"),
        *("sequence_id", "video_id", "video_name", "video", "StudyInstanceUID", "case_id", "slide_id"),
        *("MRN", "subj"),
    ],
)
def test_a_column_that_names_a_group_is_the_group(tmp_path, heading):
    path = table(tmp_path / "t.csv", **{heading: in_threes})
    splits = read_table_splits(path)
    assert not crossing(splits)
    assert " ".join(splits.notes).count("data.group=none") == 1
    assert not any(note.startswith("warning") for note in splits.notes)
    assert splits.val.images.tolist() == read_table_splits(path, group=heading).val.images.tolist()
    assert crossing(read_table_splits(path, group="none"))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Subject", lambda row: f"beach, summer 20{row // 3:02}"),
        ("subject", lambda row: ["portrait", "street", "food", "sport", "macro", "night", "sky"][row % 7]),
        ("lesion", lambda row: ("nevus", "melanoma", "keratosis")[row % 3]),
        ("lesion", lambda row: row % 3 + 2),
        ("patient", lambda row: ("adult", "child")[row // 7 % 2]),
        ("sequence", lambda row: ("T1", "T2")[row // 7 % 2]),
        ("SequenceNumber", lambda row: row % 7),
        ("patient_age", in_threes),
        ("patient_id", lambda row: "anonymous"),
        ("patient_id", lambda row: ("N/A", "unknown", "", "-1")[row % 4]),
        ("subject_id", lambda row: PETS[row % 2]),
    ],
)
def test_an_ordinary_column_is_no_group(tmp_path, heading, cell):
    splits = read_table_splits(table(tmp_path / "t.csv", **{heading: cell}))
    assert rows_of(splits.val) == rows_of(read_table_splits(table(tmp_path / "plain.csv")).val)


def test_a_label_called_patient_stays_a_label(tmp_path):
    rows = "".join(f"{row}.jpg,{row % 2},{row % 3 % 2}\n" for row in range(COUNT))
    splits = read_table_splits(write(tmp_path / "t.csv", f"image,patient,lesion\n{rows}"))
    assert (splits.train.labels, splits.train.groups) == (("patient", "lesion"), None)


def test_several_columns_tie_together(tmp_path):
    """Each lesion spans two patients' rows, and some rows have only one of the two."""
    patient, lesion = (lambda row: row // 3), (lambda row: f"L{row // 6}" * (row % 6 in (2, 3)))
    assert not crossing(read_table_splits(table(tmp_path / "t.csv", patient_id=patient, lesion_id=lesion)), 6)


def test_ids_that_begin_anew_for_each_patient_do_not_tie_them_all(tmp_path):
    path = table(tmp_path / "t.csv", lesion_id=lambda row: row % 3 + 1, patient_id=in_threes)
    splits = read_table_splits(path)
    assert not crossing(splits)
    assert len(set(splits.train.groups)) + len(set(splits.val.groups)) == COUNT // 3


def exports(rows):
    images = [{"id": row, "file_name": f"{row}.jpg", "seq_id": f"s{row // 3}"} for row in rows]
    marks = [{"id": row, "image_id": row, "category_id": row % 2} for row in rows]
    names = [{"id": number, "name": name} for number, name in enumerate(PETS)]
    results = [[{"from_name": "pet", "value": {"choices": [PETS[row % 2]]}}] for row in rows]
    tasks = [
        {"data": {"image": f"{row}.jpg", "patientId": row // 3}, "annotations": [{"result": result}]}
        for row, result in zip(rows, results, strict=True)
    ]
    lines = [{"file_name": f"{row}.jpg", "labels": [PETS[row % 2]], "video_id": row // 3} for row in rows]
    tags = [f'<image name="{n}.jpg" subject_id="{n // 3}"><tag label="{PETS[n % 2]}"/></image>' for n in rows]
    return {
        "traps.json": json.dumps({"images": images, "annotations": marks, "categories": names}),
        "tasks.json": json.dumps(tasks),
        "metadata.jsonl": "\n".join(map(json.dumps, lines)),
        "annotations.xml": f"<annotations>{''.join(tags)}</annotations>",
    }


@pytest.mark.parametrize("name", exports([]))
def test_a_field_of_an_export_is_the_group(tmp_path, name):
    path = write(tmp_path / name, exports(range(COUNT))[name])
    assert not crossing(read_table_splits(path))
    assert not crossing(read_table_splits(tmp_path))
    assert crossing(read_table_splits(path, group="none"))


@pytest.mark.parametrize("name", ["patient{source:03}/{row}.jpg", "sub-{source}/a/{row}.jpg"])
def test_a_name_in_the_paths_is_the_group(tmp_path, name):
    assert not crossing(read_table_splits(table(tmp_path / "t.csv", name=name)))
    for row in range(COUNT):
        write(tmp_path / "classes" / PETS[row % 2] / name.format(row=row, source=row // 3), jpeg(str(row)))
    assert not crossing(read_folder(tmp_path / "classes"))
    assert crossing(read_folder(tmp_path / "classes", group="none"))


def test_subjects_that_are_the_classes_are_no_groups(tmp_path):
    for row in range(20):
        write(tmp_path / f"subject{row % 4}/{row}.jpg", jpeg(str(row)))
    splits = read_folder(tmp_path)
    assert splits.val.targets.any(0).all()


def test_two_images_in_a_row_are_a_group(tmp_path):
    rows = "".join(f"{2 * row}.jpg,{2 * row + 1}.jpg,{PETS[row % 2]}\n" for row in range(20))
    val = read_table_splits(write(tmp_path / "t.csv", f"a,b,labels\n{rows}"), image=["a", "b"]).val
    assert len(set(val.groups)) == len(val) / 2


@pytest.mark.parametrize("group", [None, "patient_id"])
def test_a_group_that_crosses_given_splits_is_not_measured(tmp_path, group):
    train = table(tmp_path / "train.csv", range(40), patient_id=in_threes)
    val = table(tmp_path / "val.csv", range(40, COUNT), PatientID=in_threes)
    (leak,) = (
        each for each in check(train, val=val, images=False, group=group).problems if each.kind == "leak"
    )
    assert "1 group in both train and val" in leak.message
    splits = without_leaks(read_table_splits(train, val, group=group))
    assert rows_of(splits.val) == list(range(42, COUNT))
    assert len(set(splits.val.groups)) == 6


def test_a_given_split_that_ignores_the_groups_gives_way(tmp_path):
    path = table(tmp_path / "t.csv", patient_id=in_threes, split=lambda row: "train" if row % 5 else "val")
    splits = read_table_splits(path)
    assert (crossing(splits), len(splits.train) + len(splits.val)) == (set(), COUNT)
    assert any("so that split is not used" in note for note in splits.notes)
    assert rows_of(read_table_splits(path, group="none").val) == list(range(0, COUNT, 5))


@pytest.mark.parametrize("in_paths", [False, True])
def test_answers_about_a_validation_group_do_not_train(tmp_path, in_paths):
    name = "patient{source}/{row}.jpg" if in_paths else "{row}.jpg"
    first = table(tmp_path / "t.csv", name=name, **({} if in_paths else {"patient_id": in_threes}))
    lines = [
        f"{name.format(row=100 + source, source=source)},cat,1{f',{source}' * (not in_paths)}\n"
        for source in range(COUNT // 3)
    ]
    answers = write(
        tmp_path / "a.csv", f"image,label,value{',patient_id' * (not in_paths)}\n{''.join(lines)}"
    )
    splits = read_table_splits(first, answers=answers)
    added = {row - 100 for row in rows_of(splits.train) if row >= 100}
    assert added == set(range(COUNT // 3)) - set(map(in_threes, rows_of(splits.val)))
    assert "" not in splits.train.groups


def test_the_corrected_table_of_an_export_keeps_its_groups(tmp_path):
    export = read_label_file(write(tmp_path / "traps.json", exports(range(COUNT))["traps.json"]))
    (download,) = downloads([export], SimpleNamespace(labels=PETS), [])
    records = json.loads(gzip.decompress(base64.b64decode(download.packed)))
    assert not crossing(read_table_splits(write(tmp_path / "corrected.csv", "".join(records))))


def test_a_val_folder_of_training_patients_gives_way(tmp_path):
    for row in range(COUNT):
        name = f"{'train' if row % 3 else 'val'}/{PETS[row % 2]}/patient{row // 3}/{row}.jpg"
        write(tmp_path / name, jpeg(str(row)))
    splits = read_folder(tmp_path)
    assert (crossing(splits), splits.is_held_out) == (set(), True)
