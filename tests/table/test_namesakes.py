"""A path is never matched to a file of its name in another folder."""

from pathlib import Path

import pytest
from commands import refusal
from exports import written

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles

FILES = [f"IMG_{row:03}.jpg" for row in range(6)]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def within(folder):
    return [folder + file for file in FILES]


def labelled(folder):
    return Manifest.of(".", within(folder), ["cat", "dog"], [[1, 0], [0, 1]] * 3)


def table(folder, manifest):
    rows = "".join(f"{image},{'|'.join(names)}\n" for image, names in written.said(manifest).items())
    return written.write(folder / "labels.csv", f"image,tags\n{rows}")


@pytest.mark.parametrize("source", [table, written.cvat, written.coco, written.metadata_lists])
def test_last_years_pictures_do_not_get_this_years_labels(capsys, pictures, source):
    pictures(*within("2023/"))
    path = source(Path(), labelled("2024/"))
    message = refusal(capsys, "check", path)
    assert all(part in message for part in (str(path), "2024/IMG_000.jpg", "2023/IMG_000.jpg", "data.root"))
    with pytest.raises(LabelwiseError, match="no folder 2024/"):
        ImageFiles([path])
    pictures(*within("drive/2024/"))
    assert read_label_file(path, root="drive").manifest.images.tolist() == within("2024/")


@pytest.mark.parametrize(
    ("named", "lying", "root"),
    [
        ("2024\\", "2023/", "."),
        ("../2024/", "2023/", "."),
        ("2024/", "", "."),
        ("2024/", "2023/", "2023"),
        ("2024/cam/", "2023/cam/", "."),
        ("2024/cam/", "2023/cam/", "2023"),
        ("val/cam/", "train/cam/", "train"),
        ("2024/", "2024/work/2023/", "2024/work"),
        ("{home}/2024/", "2023/", "."),
    ],
)
def test_other_spellings_of_another_folder(pictures, named, lying, root):
    pictures(*within(lying))
    with pytest.raises(LabelwiseError, match=r"row 2: .* has no folder .*data\.root"):
        read_label_file(table(Path(), labelled(named.format(home=Path.cwd()))), root=root)


@pytest.mark.parametrize(
    ("named", "lying", "root"),
    [
        ("", "2023/", "."),
        ("/home/kim/2024/", "2023/", "."),
        ("D:\\2024\\", "2023/", "."),
        ("~/2024/", "2023/", "."),
        ("https://example.org/2024/", "2023/", "."),
        ("s3://bucket/2024/", "2023/", "."),
        ("/data/local-files/?d=2024/", "2023/", "."),
        ("Train/", "images/train/", "."),
        ("train/", "train/images/", "."),
        ("../photos/", "photos/", "."),
        ("my/photos/", "my/photos/", "my/photos"),
        ("../input/CheXpert-v1.0/train/", "chexpert/train/", "chexpert"),
    ],
)
@pytest.mark.parametrize("source", [table, written.coco])
def test_paths_that_still_find_their_files(pictures, source, named, lying, root):
    pictures(*within(lying))
    manifest = read_label_file(source(Path(), labelled(named)), root=root).manifest
    assert manifest.paths() == within(f"{Path.cwd()}/{lying}")


@pytest.mark.parametrize("folder", [".", "siteA"])
def test_a_folder_of_another_site_is_not_taken_for_the_tables_own(pictures, folder):
    pictures(*within(f"{folder}/raw/"))
    with pytest.raises(LabelwiseError, match="has no folder siteB/raw/"):
        read_label_file(table(Path(folder), labelled("siteB/raw/")))


def test_a_whole_tree_under_a_new_name_is_found(pictures, write):
    images = [f"train/p{row}/view.jpg" for row in range(100)]
    pictures(*images)
    rows = "".join(f"Set-v1.0/{image},{'cat' if row % 2 else 'dog'}\n" for row, image in enumerate(images))
    assert read_label_file(write("image,tags\n" + rows)).manifest.images.tolist() == images


def test_beside_images_that_are_found_the_others_are_missing(pictures, run_json, write):
    pictures(*within("2023/"))
    rows = [
        f"{name},{'cat' if row % 2 else 'dog'}\n"
        for row, name in enumerate([*within("2023/")[:4], "2024/IMG_005.jpg"])
    ]
    problems = run_json("check", write("image,tags\n" + "".join(rows)), status=1)["problems"]
    assert [each["items"] for each in problems if each["kind"] == "missing_images"] == [["2024/IMG_005.jpg"]]
    assert any("no folder 2024/" in each["message"] for each in problems)


def test_answers_do_not_go_to_a_namesake(pictures, write):
    pictures(*within("2023/"))
    answers = write("image,label,value\n2024/IMG_000.jpg,dog,1\n", "answers.csv")
    with pytest.raises(LabelwiseError, match=r"answers\.csv, row 2: .* no folder 2024/"):
        read_table_splits(table(Path(), labelled("2023/")), answers=answers)


def test_scores_are_not_taken_for_a_namesakes(capsys, pictures, run_json, write):
    def scores(folder):
        rows = (
            f"{name},0.{9 - 8 * (row % 2)},0.{1 + 8 * (row % 2)}\n" for row, name in enumerate(within(folder))
        )
        return write("image,cat,dog\n" + "".join(rows), "scores.csv")

    pictures(*within("2023/"))
    labels = table(Path(), labelled("2024/"))
    for folder in ("2023/", f"{Path.cwd()}/2023/"):
        assert "in another folder" in refusal(capsys, "score", labels, scores(folder))
    for folder in ("", "photos/2024/", "/kaggle/input/"):
        assert run_json("score", labels, scores(folder))["map"] == 1
    assert (
        run_json("score", written.label_studio_json(Path(), labelled("2024/")), scores("2023/"))["map"] == 1
    )


def test_a_cvat_projects_images_may_lie_together(pictures, write):
    images = [
        f'<image name="{FILES[row]}" subset="{subset}"><tag label="cat"/></image>'
        for row, subset in enumerate(("Train", "Validation"))
    ]
    path = write(f"<annotations>{''.join(images)}</annotations>", "annotations.xml")
    pictures(*within("all/"))
    assert read_label_file(path).manifest.images.tolist() == within("all/")[:2]
