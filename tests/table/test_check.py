import shutil
import subprocess
import sys

import pytest

from labelwise.cli.main import main
from labelwise.data.label_files.problems import similar_names


def test_counts(write, run_json):
    path = write("image,cat,Hot dog\na.jpg,1,\nb.jpg,0,1\nc.jpg,1,-1\n")
    found = run_json("check", path, "--no-images")
    assert (found["images"], found["labels"], found["unknown"]) == (3, ["cat", "Hot dog"], 2)
    assert found["positives"] == {"cat": 2, "Hot dog": 1}
    found = run_json(
        "check", path, "data.blank=absent", "--no-images", "data.uncertain=present", "data.labels=[Hot dog]"
    )
    assert (found["positives"], found["unknown"]) == ({"Hot dog": 2}, 0)


def test_every_problem_at_once(write, pictures, run_json, tmp_path, capsys):
    pictures("a.png", "b.png", "c.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "a2.png")
    shutil.copy(tmp_path / "b.png", tmp_path / "b2.png")
    write(b"\x89PNG cut short", "broken.png")
    write(bytes(128) + b"DICM", "scan.dcm")
    path = write("""
        image,labels,split
        a.png,giraffe,train
        a.png,giraffe,train
        a2.png,girafe,train
        b.png,giraffe,train
        c.png,cat,train
        gone.png,cat,train
        broken.png,cat,train
        scan,cat,train
        b2.png,giraffe,val
        c.png,cat|fox,val
    """)
    problems = run_json("check", path, status=1)["problems"]
    items = {problem["kind"]: problem["items"] for problem in problems}
    assert items["missing_images"] == ["gone.png"]
    assert [item.split()[0] for item in items["broken_images"]] == ["broken.png", "scan.dcm"]
    assert "DICOM" in items["broken_images"][1]
    assert items["duplicate_rows"] == ["a.png (rows 2, 3)"]
    assert items["duplicate_files"] == ["a.png = a2.png"]
    assert items["leak"] == ["b.png (train) = b2.png (val)"]
    assert any(
        "in both train and val" in problem["message"] and "c.png" in problem["message"]
        for problem in problems
    )
    assert items["no_positives"] == ["fox"]
    assert "giraffe (1)" in items["rare_labels"]
    assert items["similar_names"] == ["girafe / giraffe"]

    assert main(["check", str(path)]) == 1
    text = capsys.readouterr().out
    assert all(problem["message"] in text for problem in problems)


def test_a_sound_table_has_no_problems(write, pictures, run_json):
    pictures(*(f"images/{row}.png" for row in range(60)))
    path = write("id,labels\n" + "".join(f"{row},{['cat', 'car'][row % 2]}\n" for row in range(60)))
    assert run_json("check", path)["problems"] == []


def test_a_list_of_images_is_shown_though_it_cannot_train(write, run_json):
    found = run_json("check", write("a\\1.jpg\na\\2.nef\n"), "--no-images")
    assert (found["images"], found["labels"]) == (2, [])
    assert [problem["kind"] for problem in found["problems"]] == ["cannot_train", "unread_format"]


@pytest.mark.parametrize(
    ("names", "similar"),
    [
        (["hot dog", "hot_dog"], True),
        (["cat", "cats"], True),
        (["bicycle", "bicylce"], True),
        (["cat", "car", "cart", "class1", "class2", "horse", "house"], False),
    ],
)
def test_similar_names(names, similar):
    assert bool(list(similar_names(names))) == similar


def test_a_misspelt_option(write, capsys):
    assert main(["check", str(write("a.jpg,1\n")), "data.blnak=absent"]) == 2
    assert "Did you mean data.blank?" in capsys.readouterr().err


def test_check_imports_nothing_heavy(write):
    code = "import sys; from labelwise.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    path = write("image,labels\na.jpg,cat\nb.jpg,dog\n")
    result = subprocess.run(
        [sys.executable, "-c", code, "check", path], capture_output=True, text=True, check=True
    )
    modules = set(result.stdout.splitlines()[-1].split())
    assert "labelwise.workflows.check" in modules
    assert not modules & {"torch", "pandas", "pyarrow", "openpyxl", "sklearn", "hydra", "pydantic"}
    assert not modules & {"numpy.ma", "numpy.random"}
