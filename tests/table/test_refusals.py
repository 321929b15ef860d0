"""Each refusal names the place and the cure."""

import pytest

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table import files, unpacking, vocabulary
from labelwise.data.table.label_table import read_label_table
from labelwise.errors import LabelwiseError

ROWS = "".join(f"{row}.jpg,{row % 2},0\n" for row in range(5))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("image,labels\n", {}, "a header and no rows"),
        (f"image,cat,dog\n{ROWS}x.jpg,2,0\n", {}, r"row 7: cat is '2'.*data\.ignore=cat"),
        (f"image,cat,dog\n{ROWS}x.jpg,l,O\n", {}, "row 7: cat is 'l'"),
        (f"image,cat,dog\n{ROWS}x.jpg,1\n", {}, "row 7 has 2 cells"),
        (f"image,cat,dog\n{ROWS}x.jpg,1,0,1\n", {}, "row 7 has a value in column 4"),
        ("a.jpg 1 0 0 1\nb.jpg 0 0 1\nc.jpg 1 1 0 0\n", {}, "row 2 has 4 cells"),
        ("image hot dog cat\na.jpg 1 0\nb.jpg 0 1\n", {}, "row 2 has 3 cells"),
        (f"image,cat,dog\n,1,0\n{ROWS}", {}, "row 2 has no image name"),
        (f"image,cat,cat\n{ROWS}", {}, "two columns named cat"),
        ('image,labels\na.jpg,"cat\nb.jpg,dog\n', {}, "row 2: a quote"),
        ("image,cat,dog\na.jpg,0.9,0.2\nb.jpg,0.1,0.7\n", {}, "holds only 1 and 0"),
        ("image,label,confidence\na.jpg,cat,1\na.jpg,dog,0.1\nb.jpg,cat,0.5\n", {}, "row 3: confidence"),
        ("image,colour,shape\na.jpg,red,round\n", {}, r"data\.labels=COLUMN"),
        ("image,tags,p,q,r,s\na.jpg,cat|dog,1,0,0,1\n", {}, r"data\.labels=tags.*data\.ignore=tags"),
        ('image,labels\na.jpg,"[1, 0, 0]"\nb.jpg,"[0, 1]"\n', {}, r"row 3: labels is '\[0, 1\]'.* 3 entries"),
        ("image,target\na.jpg,[0. 1.]\nb.jpg,[0.3 0.7]\n", {}, "row 3: target .*each 1 or 0"),
        ("image,target\na.jpg,[0. 1. ... 0. 1.]\n", {}, "row 2: target .*in full"),
        ("image,target\na.jpg,0 0 1\nb.jpg,1\nc.jpg,1 0 0\n", {}, "row 3: target is '1'"),
        (
            "left,right,cat\na.jpg,,1\n,,0\nb.jpg,,1\n",
            {"image": ["left", "right"]},
            "row 3 has no image name",
        ),
        ("key,rle\na.jpg_1,3 4\na.jpg_2,\nb.jpg,5 1\n", {}, "row 4 has no image name"),
        ("image,class,rle\na.jpg,p,3 4\nb.jpg,q,7 1\nc.jpg,q,todo\n", {}, "row 4: rle is 'todo'"),
        ("TRAIN,a.jpg,cat\nTEST,b.jpg,dog\nTRIAN,c.jpg,cat\n", {}, "row 3: column_1 is 'TRIAN'"),
        ("image,cat,split\na.jpg,1,train\nb.jpg,0,val\nc.jpg,0,tset\n", {}, "row 4: split is 'tset'"),
        ("airport\nanimal\nbeach\n", {}, r"list of words.*data\.labels="),
        ('{"images": []}', {}, "JSON"),
        (b"\xd0\xcf\x11\xe0 old", {}, "Excel.*xlsx"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"PAR1 cut short", {}, "damaged Parquet"),
        (bytes(range(256)), {}, "not text"),
        (f"image,cat,dog\n{ROWS}", {"ignore": "dgo"}, "Did you mean dog"),
        (f"image,cat,dog\n{ROWS}", {"labels": ["cat", "dgo"]}, "Did you mean dog"),
        ("image,labels\na.jpg,cat|dog\n", {"labels": "dgo"}, "Did you mean dog"),
        (f"image,cat,dog\n{ROWS}", {"blank": "zero"}, "absent, present, unknown"),
    ],
)
def test_refusal(read, text, options, message):
    with pytest.raises(LabelwiseError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(unpacking, "MAX_BYTES"), (files, "MAX_CELLS"), (vocabulary, "MAX_LABELS"), (vocabulary, "MAX_TARGETS")],
)
def test_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(LabelwiseError, match="limit"):
        read(f"image,cat,dog\n{ROWS}")


def test_no_file(tmp_path):
    with pytest.raises(LabelwiseError, match="No such file"):
        read_label_table(tmp_path / "none.csv")
    with pytest.raises(LabelwiseError, match="is a folder"):
        read_label_table(tmp_path)


def test_a_folders_unreadable_files_count_once(tmp_path, monkeypatch, write, pictures):
    for n in range(5):
        pictures(f"shots/{n}.jpg")
        write("{", f"shots/{n}.json")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LabelwiseError, match="and 2 more"):
        read_label_file("shots")
