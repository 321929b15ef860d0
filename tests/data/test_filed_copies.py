"""A picture that lies in several class folders is one image, with all their labels."""

import pytest
from exports.written import said
from layouts import jpeg, write
from PIL import Image

from labelwise.data.folder import folder_tables, read_folder
from labelwise.data.label_files.splits import read_table_splits
from labelwise.errors import LabelwiseError
from labelwise.workflows.check import check

LABELS = [{"cat"}, {"dog"}, {"cat", "dog"}, {"dog", "elk"}, {"elk"}, {"cat", "dog", "elk"}] * 2


def filed(root, copy=None):
    for row, (first, *others) in enumerate(map(sorted, LABELS)):
        original = write(root / first / f"{row}.jpg", jpeg(str(row)))
        for label in others:
            (root / label).mkdir(exist_ok=True)
            (copy or same_bytes)(original, root / label / original.name)
    return root


def same_bytes(original, path):
    path.write_bytes(original.read_bytes())


def renamed(original, path):
    same_bytes(original, path.with_name(f"copy of {path.name}"))


def linked(original, path):
    path.symlink_to(original)


def saved_again(original, path):
    Image.open(original).save(path, quality=85)


def labels_of(splits):
    found = said(splits.train) | said(splits.val)
    return sorted(
        (int(name.rpartition("/")[2].removesuffix(".jpg")), labels) for name, labels in found.items()
    )


@pytest.mark.parametrize("copy", [same_bytes, renamed, linked, saved_again])
@pytest.mark.parametrize("read", [read_folder, read_table_splits])
def test_copies_are_one_image(tmp_path, read, copy):
    assert labels_of(read(filed(tmp_path, copy))) == list(enumerate(LABELS))


def test_namesakes_that_only_look_alike_stay_two(tmp_path):
    for row in range(4):
        day = Image.open(write(tmp_path / f"day/{row}.jpg", jpeg(str(row))))
        day.point(lambda level: 0.7 * level).save(write(tmp_path / f"dusk/{row}.jpg", b""))
    assert check(tmp_path).positives == {"day": 4, "dusk": 4}


def test_check_reads_class_folders_with_their_splits_and_cvats_folder_for_no_label(tmp_path):
    filed(tmp_path / "train")
    write(tmp_path / "train/no_label/12.jpg", jpeg("12"))
    write(tmp_path / "val/cat/13.jpg", jpeg("13"))
    write(tmp_path / "val/dog/0.jpg", jpeg("0"))
    checked = check(tmp_path)
    assert (checked.splits, checked.positives) == ({"train": 13, "val": 2}, {"cat": 7, "dog": 9, "elk": 6})
    assert "leak" in [problem.kind for problem in checked.problems]
    assert check(tmp_path / "train", val=tmp_path / "val", ignore="elk").positives == {"cat": 7, "dog": 9}


def test_a_table_that_lists_the_folders_gives_each_copy_all_the_labels(tmp_path):
    paths = sorted(filed(tmp_path).glob("*/*.jpg"))
    rows = "".join(f"{path.parent.name}/{path.name},{path.parent.name}\n" for path in paths)
    table = write(tmp_path / "labels.csv", f"image,label\n{rows}")
    assert all(labels == LABELS[row] for row, labels in labels_of(read_table_splits(table)))
    with pytest.raises(LabelwiseError, match=r"such as labels\.csv.*data\.labels=folders"):
        check(tmp_path)
    assert check(tmp_path, labels="folders").images == len(LABELS)


def test_check_names_any_other_copies_whose_labels_differ(tmp_path):
    for name, picture in zip("abcde", "xxyyz", strict=True):
        write(tmp_path / f"{name}.jpg", jpeg(picture))
    table = write(tmp_path / "t.csv", "image,tags\na.jpg,cat\nb.jpg,dog\nc.jpg,cat\nd.jpg,cat\ne.jpg,dog\n")
    assert [each.items for each in check(table).problems if each.kind == "copies_disagree"] == [
        ["a.jpg = b.jpg"]
    ]


def test_a_run_of_an_earlier_release_keeps_its_copies_apart(tmp_path):
    assert len(folder_tables(filed(tmp_path), earlier_rules=True).first.manifest) == sum(map(len, LABELS))
