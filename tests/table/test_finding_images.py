import pytest

from labelwise.data.table.label_table import read_image_list, read_label_table
from labelwise.errors import LabelwiseError


@pytest.fixture
def found(write):
    return lambda *names, **options: read_image_list(
        write("image\n" + "\n".join(names)), **options
    ).images.tolist()


def test_names_as_people_write_them(pictures, found):
    files = [
        "all/a.jpg",
        "all/B.JPG",
        "all/000012.png",
        "x/1.2.840.png",
        "x/p1/v.png",
        "x/p2/v.png",
        "scan.png",
    ]
    pictures(*files, "scan.dcm", "all/._a.jpg")
    names = ["a", "b.jpg", "12", "1.2.840", r"D:\old\p1\v.png", "/mnt/x/p2/v.png", "scan.dcm"]
    assert found(*names) == files


def test_a_missing_image_does_not_take_a_namesakes_file(pictures, found):
    pictures("p1/s/v.jpg", "p3/s/v.jpg", "train/1.jpg", "val/2.jpg", "masks/3.png")
    names = ["/old/p1/s/v.jpg", "/old/p2/s/v.jpg", "train/1.jpg", "train/2.jpg", "3.jpg"]
    assert found(*names) == ["p1/s/v.jpg", *names[1:]]


@pytest.mark.parametrize(
    ("files", "names"),
    [(["a/1.jpg", "b/1.jpg"], ["1.jpg"]), (["1.jpg"], ["a/1.jpg", "b/1.jpg"]), (["1.jpg", "1.png"], ["1"])],
)
def test_an_ambiguous_name_is_refused(pictures, found, files, names):
    pictures(*files)
    with pytest.raises(LabelwiseError, match=r"row \d: .*ambiguous.*data\.root"):
        found(*names)


def test_root_settles_which_is_meant(pictures, found, tmp_path):
    pictures("a/1.jpg", "b/1.jpg")
    assert found("1", root=tmp_path / "b") == ["1.jpg"]


def test_two_spellings_of_a_path_both_find_it(pictures, found, tmp_path):
    pictures("a/1.jpg", "a/2.jpg")
    assert found("a/1.jpg", str(tmp_path / "a/1.jpg"), "2") == [
        "a/1.jpg",
        str(tmp_path / "a/1.jpg"),
        "a/2.jpg",
    ]


def test_a_mask_is_never_taken_for_its_scan_in_silence(tmp_path):
    for name in ("scans/a.dcm", "scans/b.dcm", "masks/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "paths.csv").write_text("image,cat\nscans/a.dcm,1\nb.dcm,0\n")
    assert read_label_table(tmp_path / "paths.csv").manifest.images.tolist() == ["scans/a.dcm", "scans/b.dcm"]
    (tmp_path / "ids.csv").write_text("image,cat\na,1\nb,0\n")
    with pytest.raises(LabelwiseError, match=r"a could be scans/a\.dcm, masks/a\.png .*data\.root"):
        read_label_table(tmp_path / "ids.csv")
    for root, first in (("scans", "a.dcm"), ("masks", "a.png")):
        assert read_label_table(tmp_path / "ids.csv", root=tmp_path / root).manifest.images[0] == first
