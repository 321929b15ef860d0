import shutil

import pytest

from labelwise.data.label_files.splits import read_table_splits
from labelwise.errors import LabelwiseError

HEADER = "image,label,value\n"


@pytest.fixture
def first(write, pictures):
    """Twenty images, of which none says whether it shows an owl but the first two."""
    pictures(*(f"{number}.png" for number in range(20)), *(f"new/{number}.png" for number in range(40)))
    owls = ["1", "0", *[""] * 18]
    return write("image,cat,dog,owl\n" + "".join(f"{n}.png,{n % 2},{n // 10},{owls[n]}\n" for n in range(20)))


def cells(manifest):
    return dict(zip(manifest.images.tolist(), manifest.targets.tolist(), strict=True))


def test_rounds_of_answers_train_and_leave_validation_as_it_was(first, write, tmp_path):
    before = read_table_splits(first)
    trained, held = before.train.images[-1], before.val.images[-1]
    cat, dog, _ = cells(before.train)[trained]
    shutil.copy(tmp_path / held, tmp_path / "copy.png")
    write(f"{HEADER}new/0.png,cat,1\nnew/1.png,dog,1\n{trained},owl,1\n", "answers/1.csv")  # Not one no
    write(f"{HEADER}new/0.png,Dog,no\nnew/2.png,cat,?\nnew/3.png,cat,\n", "answers/2.csv")
    write(f"{HEADER}{held},owl,1\ncopy.png,owl,1\n{trained},cat,{1 - cat}\nnew/1.png,ox,1\n", "answers/3.csv")
    write("", "answers/4.csv")

    after = read_table_splits(first, answers=tmp_path / "answers")
    assert cells(after.val) == cells(before.val)
    added = {"new/0.png": [1, 0, -1], "new/1.png": [-1, 1, -1], trained: [cat, dog, 1]}
    assert cells(after.train) == cells(before.train) | added
    warnings = "\n".join(note for note in after.notes if note.startswith("warning"))
    assert f"not used: {held}, copy.png" in warnings
    assert f"that table stands: {trained}" in warnings
    assert "left out: ox" in warnings


@pytest.mark.parametrize("questions", ["image,label\nnew/0.png,cat\n", f"{HEADER}new/0.png,cat,\n"])
def test_questions_with_no_answers_are_not_read_as_yes(first, write, questions):
    with pytest.raises(LabelwiseError, match=r"1\.csv holds no answers"):
        read_table_splits(first, answers=write(questions, "1.csv"))


@pytest.mark.parametrize("labels", [("0", "1"), ("salt, coarse", "a|b")])
def test_answers_are_a_label_table_whatever_the_labels_are_called(read, labels):
    manifest = read(f'{HEADER}a.jpg,"{labels[0]}",1\nb.jpg,"{labels[1]}",0\n').manifest
    columns = [manifest.labels.index(label) for label in labels]
    assert manifest.targets[:, columns].tolist() == [[1, -1], [-1, 0]]


def test_holding_out_answers_that_were_pasted_into_the_first_table_gets_a_warning(first, write):
    whole = "".join(f"{n}.png,{label},{n % 2}\n" for n in range(12) for label in ("cat", "dog", "owl"))
    answers = "".join(f"new/{n}.png,cat,{n % 2}\n" for n in range(40))
    assert not any("biased" in note for note in read_table_splits(write(HEADER + whole)).notes)
    assert any("biased" in note for note in read_table_splits(write(HEADER + whole + answers)).notes)


def test_check_counts_the_answers(first, write, run_json):
    answers = write(f"{HEADER}new/0.png,cat,1\nnew/1.png,cat,0\n", "answers.csv")
    checked = run_json("check", first, f"data.answers={answers}")
    assert (checked["images"], checked["positives"]["cat"]) == (22, 11)
