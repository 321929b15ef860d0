"""A correction, written in the table's own shape, reads back as that change and no other."""

import base64
import csv
import gzip
import json
from itertools import product
from types import SimpleNamespace

import pytest

from labelwise.data.table.label_table import read_label_table
from labelwise.review.corrections import TableEditor
from labelwise.review.download import downloads

TABLES = {
    "numpy": "image,target\na.jpg,[1. 0. 1.]\nb.jpg,[0. 1. 0.]\nc.jpg,\n",
    "torch": 'image,target\na.jpg,"tensor([ True, False])"\nb.jpg,"tensor([False,  True])"\n',
    "automl": "TRAIN,gs://b/a.jpg,cat,dog\nTEST,gs://b/b.jpg,fox\ngs://b/c.jpg,cat\n",
    "key": "ID,Label\nID_0a_cat,1\nID_0a_hot_dog,0\nID_1b_cat,0\nID_1b_hot_dog,1\nID_2c_cat,1\n",
    "raters": "image,rater,cat,dog\na.jpg,A,1,0\na.jpg,B,0,0\nb.jpg,A,0,1\nb.jpg,B,0,1\n",
    "boxes": "image,rad_id,class_name\na.jpg,A,cat\na.jpg,A,dog\na.jpg,B,cat\nb.jpg,A,dog\nb.jpg,B,cat\n",
    "gaps": "image,tags\na.jpg,cat|dog\nb.jpg,NA\nc.jpg,cat|dog\n",
    "lists": "image,rater,tags\na.jpg,A,cat|dog\na.jpg,B,cat\nb.jpg,A,dog\nb.jpg,B,\nc.jpg,A,cat|dog\n",
}


def read(tmp_path, text, **options):
    (tmp_path / "labels.csv").write_text(text)
    return read_label_table(tmp_path / "labels.csv", find_images=False, **options)


def assert_every_change_reads_back(table, **options):
    editor, labels, path = TableEditor(table), table.manifest.labels, table.path.with_name("after.csv")
    for image, label, present in product(range(len(table.manifest)), labels, (True, False)):
        expected = table.manifest.targets.copy()
        expected[image, labels.index(label)] = present
        corrected = editor.corrected(image, {label: present})
        with path.open("w", newline="") as file:
            for index, row in enumerate(table.sheet.rows):
                csv.writer(file).writerows(corrected.get(index, [row]))
        again = read_label_table(path, find_images=False, **options)
        assert again.manifest.images.tolist() == table.manifest.images.tolist()
        assert again.targets_for(labels).tolist() == expected.tolist()


@pytest.mark.parametrize("disagree", ["unknown", "majority"])
@pytest.mark.parametrize("shape", TABLES)
def test_each_shape(tmp_path, shape, disagree):
    table = read(tmp_path, TABLES[shape], disagree=disagree)
    assert all(map(TableEditor.of(table).can_write, table.manifest.labels))
    assert_every_change_reads_back(table, disagree=disagree)


@pytest.mark.parametrize(
    "text", [TABLES["numpy"], "image,label,value\na.jpg,0,1\na.jpg,1,0\nb.jpg,2,1\nb.jpg,0,0\n"]
)
def test_names_are_written_as_their_codes(tmp_path, text):
    (tmp_path / "names.csv").write_text("code,name\n2,cow\n0,ant\n1,bee\n")
    options = {"labels": str(tmp_path / "names.csv"), "ignore": "ant"}
    table = read(tmp_path, text, **options)
    assert TableEditor(table).can_write("cow")
    assert not TableEditor(table).can_write("yak")
    assert_every_change_reads_back(table, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A,B,cat,dog\na.jpg,b.jpg,1,0\nc.jpg,d.jpg,0,1\n", {"image": ["A", "B"]}),
        ("Image_Label,EncodedPixels\na.jpg_cat,3 4\na.jpg_dog,\nb.jpg_cat,\nb.jpg_dog,8 1\n", {}),
        ("ImageId,ClassId,EncodedPixels\na.jpg,2,3 4\na.jpg,3,9 2\nb.jpg,3,8 1\nc.jpg,2,1 1\n", {}),
    ],
    ids=["two images a row", "key and masks", "masks"],
)
def test_a_table_with_no_place_for_a_fix_comes_back_plain(tmp_path, text, options):
    table = read(tmp_path, text, **options)
    assert TableEditor.of(table) is None
    (download,) = downloads([table], SimpleNamespace(labels=table.manifest.labels), [])
    records = json.loads(gzip.decompress(base64.b64decode(download.packed)))
    again = read(tmp_path, "".join(records), **({"group": "subject"} if options else {}))
    assert again.manifest.paths() == table.manifest.paths()
    assert again.targets_for(table.manifest.labels).tolist() == table.manifest.targets.tolist()
    assert again.values_of("subject") == (["0", "0", "1", "1"] if options else None)
