"""Images of which a file says nothing: a few lack every label, and many stop the reading."""

import random
from pathlib import Path

import numpy as np
import pytest
from commands import refusal
from exports import written

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN, Manifest

LABELS, IMAGES = ("cat", "dog", "elk"), 100
CURES = ("data.blank=unknown", "data.blank=absent")
UNCLEAR = {
    "tail": range(40, 100),
    "short tail": range(88, 100),
    "tail with the last row tried": range(86, 99),
    "head": range(30),
    "stretch": range(30, 60),
    "most": [row for row in range(100) if row % 5],
}
SCATTERED = [3, 17, 18, 40, 41, 55, 71, 80, 98, 99]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def truth(blank=(), prefix=""):
    targets = (np.arange(IMAGES)[:, None] % 6 + 1) >> np.arange(3) & 1
    targets[list(blank)] = ABSENT
    return Manifest.of(".", [f"{prefix}{row:03}.jpg" for row in range(IMAGES)], LABELS, targets)


def named(manifest):
    return {image: sorted(names) for image, names in written.said(manifest).items()}.items()


def table(folder, header, rows):
    return written.write(folder / "labels.csv", "\n".join([header, *rows]))


def tags(folder, manifest, gap=""):
    return table(
        folder, "image,tags", (f"{image},{'|'.join(names) or gap}" for image, names in named(manifest))
    )


def tags_from_r(folder, manifest):
    return tags(folder, manifest, "NA")


def spaced_tags(folder, manifest):
    return table(folder, "", (" ".join([image, *names]) for image, names in named(manifest)))


def tag_columns(folder, manifest):
    rows = (",".join([image, *names, "", "", ""][:4]) for image, names in named(manifest))
    return table(folder, "image,tag1,tag2,tag3", rows)


def python_lists(folder, manifest):
    return table(folder, "image,tags", (f'{image},"{names or "nan"}"' for image, names in named(manifest)))


def row_a_label(folder, manifest):
    rows = (f"{image},{name}" for image, names in named(manifest) for name in names or [""])
    return table(folder, "image,label", rows)


def ticks(folder, manifest):
    rows = (",".join([image, *("x" * (k in names) for k in LABELS)]) for image, names in named(manifest))
    return table(folder, "image,cat,dog,elk", rows)


def ticked_pairs(folder, manifest):
    rows = (f"{image},{k},{'1' * (k in names)}" for image, names in named(manifest) for k in LABELS)
    return table(folder, "image,label,value", rows)


def metadata_text(folder, manifest):
    records = [{"file_name": image, "tags": "|".join(names)} for image, names in named(manifest)]
    return written.write_lines(folder / "metadata.jsonl", records)


def metadata_ticks(folder, manifest):
    records = [{"file_name": image} | dict.fromkeys(names, True) for image, names in named(manifest)]
    return written.write_lines(folder / "metadata.jsonl", records)


def yolo(folder, manifest):
    config = written.yolo(folder, manifest)
    for file in (folder / "labels").iterdir():
        if not file.read_text():
            file.unlink()
    return config


SOURCES = [
    *(tags, tags_from_r, spaced_tags, tag_columns, python_lists, row_a_label, ticks, ticked_pairs),
    *(metadata_text, metadata_ticks, written.cvat, written.coco, yolo),
]


def cells(splits):
    """The rows of targets, in the order of the images' names and of `LABELS`."""
    parts = splits.named().values()
    assert sorted(splits.train.labels) == list(LABELS)
    order = np.argsort(np.concatenate([part.images for part in parts]))
    return np.concatenate([part.targets for part in parts])[order][:, np.argsort(splits.train.labels)]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("pattern", ["tail", "most"])
def test_many_blanks_stop_and_both_cures_work(capsys, source, pattern):
    expected = truth(blank := list(UNCLEAR[pattern]))
    path = source(Path(), expected)
    message = refusal(capsys, "check", path, "--no-images")
    assert all(words in message for words in (str(path), f"{len(blank)} of the 100", *CURES))
    assert np.array_equal(cells(read_table_splits(path, blank="absent")), expected.targets)
    expected.targets[blank] = UNKNOWN
    assert np.array_equal(cells(read_table_splits(path, blank="unknown")), expected.targets)


@pytest.mark.parametrize("pattern", UNCLEAR)
def test_the_message_names_the_first_blank_row(capsys, pattern):
    path = tags(Path(), truth(UNCLEAR[pattern]))
    assert f"labels.csv, row {UNCLEAR[pattern][0] + 2}:" in refusal(capsys, "check", path, "--no-images")


@pytest.mark.parametrize("source", SOURCES)
def test_a_few_scattered_blanks_have_no_label(source):
    expected = truth(SCATTERED)
    assert np.array_equal(cells(read_table_splits(source(Path(), expected))), expected.targets)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.35])
def test_blanks_that_fall_at_random_are_not_taken_for_a_tail(share):
    for seed in range(30):
        blank = random.Random(seed).sample(range(IMAGES), round(share * IMAGES))
        assert read_label_file(tags(Path(), truth(blank))).manifest.targets.min() == ABSENT


@pytest.mark.parametrize("source", [written.yolo, written.metadata_lists, written.label_studio_json, None])
@pytest.mark.parametrize("options", [{}, {"blank": "unknown"}])
def test_an_empty_list_or_label_file_is_an_answer(source, options):
    expected = truth(UNCLEAR["tail"])
    rows = (f'{image},"{names}"' for image, names in named(expected))
    path = source(Path(), expected) if source else table(Path(), "image,tags", rows)
    assert np.array_equal(cells(read_table_splits(path, **options)), expected.targets)


def test_tables_that_are_sparse_by_nature(read):
    masks = "".join(f"{row}.jpg,{k},{'12 4 80 6' * (row % 9 == k)}\n" for row in range(60) for k in (1, 2))
    rare = "".join(f"{row}.jpg,{'1' * (row % 9 == 0)}\n" for row in range(70))
    one_each = "".join(f"{row}.jpg,{',' * (row % 9)}1{',' * (8 - row % 9)}\n" for row in range(90))
    for text, options in (
        (f"ImageId,ClassId,EncodedPixels\n{masks}", {}),
        (f"image,crack\n{rare}", {}),
        (f"image,{','.join('abcdefghi')}\n{one_each}", {}),
        (f"image,{','.join('abcdefghi')}\n{one_each}", {"labels": ["a", "b"]}),
    ):
        assert set(read(text, **options).manifest.targets.flat) == {PRESENT, ABSENT}


def split_table(last):
    rows = (
        f"{image},{'|'.join(names)},{'train' if names else last}"
        for image, names in named(truth(range(40, 100)))
    )
    return table(Path(), "image,tags,split", rows)


def test_a_test_split_needs_no_labels_and_a_validation_split_does(capsys):
    assert set(read_table_splits(split_table("test")).test.targets.flat) == {UNKNOWN}
    assert "60 of the 60 val images" in refusal(capsys, "check", split_table("val"), "--no-images")
    for source in (tags, ticks, written.coco):
        train, test = source(Path("a"), truth()), source(Path("b"), truth(range(IMAGES), "b"))
        assert set(read_table_splits(train, test=test).test.targets.flat) == {UNKNOWN}


@pytest.mark.parametrize("source", [tags, ticks])
def test_a_further_table_is_held_to_the_same(capsys, source):
    expected = truth(blank := list(UNCLEAR["tail"]), "b")
    train, val = source(Path("a"), truth()), source(Path("b"), expected)
    assert f"{val}, row 42" in refusal(capsys, "check", train, f"data.val={val}", "--no-images")
    expected.targets[blank] = UNKNOWN
    splits = read_table_splits(train, val, blank="unknown")
    assert np.array_equal(splits.val.targets, expected.targets)
    assert np.array_equal(splits.train.targets, truth().targets)


def test_score_does_not_count_unlabelled_images_against_a_model(capsys, run_json):
    rows = (
        f"{row:03}.jpg,{','.join(f'0.{1 + 7 * cell}' for cell in cells)}"
        for row, cells in enumerate(truth().targets)
    )
    scores = table(Path("model"), "image,cat,dog,elk", rows)
    assert run_json("score", split_table("test"), scores)["map"] == 1
    path = tags(Path(), truth(UNCLEAR["tail"]))
    assert CURES[0] in refusal(capsys, "score", path, scores)
    assert run_json("score", path, scores, CURES[0])["map"] == 1


def test_one_yes_among_open_questions_answers_no_other():
    train = tags(Path(), truth())
    questions = "".join(
        f"new{row}.jpg,{k},{'1' * (row == 0 and k == 'cat')}\n" for row in range(20) for k in LABELS
    )
    answers = written.write(Path("answers.csv"), f"image,label,value\n{questions}")
    assert written.said(read_table_splits(train, answers=answers).train)["new0.jpg"] == {
        "cat",
        "dog?",
        "elk?",
    }


def test_a_mark_for_a_gap_is_a_label_where_it_is_used_as_one(read):
    assert read("image,tags\na.jpg,NA\nb.jpg,NA|EU\n").manifest.labels == ("EU", "NA")
    assert read("image,tags\na.jpg,NA\nb.jpg,EU\nc.jpg,none\n").manifest.labels == ("EU", "none")
    assert read("image,tags\na.jpg,NA\nb.jpg,EU\n", labels=["NA", "EU"]).manifest.labels == ("NA", "EU")


def test_a_rater_who_stopped_early_does_not_vote_no(capsys):
    both = zip(named(truth()), named(truth(UNCLEAR["tail"])), strict=True)
    rows = (
        f"{image},{rater},{'|'.join(names)}"
        for pair in both
        for rater, (image, names) in zip("AB", pair, strict=True)
    )
    path = table(Path(), "image,rater,tags", rows)
    assert "60 of the 100 images of B" in refusal(capsys, "check", path, "--no-images")
    assert np.array_equal(cells(read_table_splits(path, blank="unknown")), truth().targets)


def test_a_lone_column_of_ticks_is_labelled_up_to_its_tail(capsys):
    path = table(
        Path(), "image,crack", (f"{row}.jpg,{'1' * (row < 40 and row % 3 == 0)}" for row in range(IMAGES))
    )
    assert "row 42: 60 of the 100" in refusal(capsys, "check", path, "--no-images")
    targets = read_label_file(path, blank="unknown").manifest.targets[:, 0].tolist()
    assert targets == [int(row % 3 == 0) for row in range(40)] + [UNKNOWN] * 60


@pytest.mark.parametrize("mark", ["?", "TODO", "unlabeled"])
@pytest.mark.parametrize("rows", [SCATTERED, range(40, 100)])
def test_a_row_that_is_marked_for_later_is_unknown(mark, rows):
    manifest = read_label_file(tags(Path(), truth(rows), mark)).manifest
    assert manifest.labels == LABELS
    assert np.flatnonzero((manifest.targets == UNKNOWN).all(1)).tolist() == list(rows)
