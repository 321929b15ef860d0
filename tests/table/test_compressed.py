import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc
from zipfile import ZipFile

import pyarrow as pa
import pytest
from exports.written import said

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table import unpacking
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles

TABLE = "image;labels\na.jpg;café|dog\nb.jpg;dog\n".encode("utf-16")
LINES = '{"file_name": "a.jpg", "tags": ["café", "dog"]}\n{"file_name": "b.jpg", "tags": ["dog"]}'.encode()


def zipped(content, names=("data/", "__MACOSX/._labels", "data/labels")):
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize(("name", "content"), [("labels.csv", TABLE), ("metadata.jsonl", LINES)], ids=str)
def test_a_table_or_an_export(write, pictures, name, content, suffix):
    pictures("a.jpg", "b.jpg")
    path = write(packed := PACKERS[suffix](content), f"{name}.{suffix}")
    assert said(read_label_file(path).manifest) == {"a.jpg": {"café", "dog"}, "b.jpg": {"dog"}}
    assert [file.name for file in ImageFiles([path])] == ["a.jpg", "b.jpg"]
    with pytest.raises(LabelwiseError, match=f"Cannot read .*{name}"):
        read_label_file(write(packed[:-12], path.name))


def test_unpacking_counts_toward_the_limit_and_takes_no_memory(write, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 2**23)
    monkeypatch.setattr(unpacking, "_STEP", 2**18)
    path = write(gzip.compress(b"a.jpg,cat\n" * 2**20, 1), "labels.csv.gz")
    tracemalloc.start()
    with pytest.raises(LabelwiseError, match=r"limit.*unpacked"):
        read_label_file(path)
    assert tracemalloc.get_traced_memory()[1] < 2**22
    tracemalloc.stop()


def test_an_archive_of_several_files_is_not_guessed_at(write, tmp_path):
    with pytest.raises(LabelwiseError, match=r"train\.csv, test\.csv, and not one file"):
        read_label_file(write(zipped(TABLE, ["train.csv", "test.csv"]), "labels.zip"))
    with tarfile.open(tmp_path / "labels.tar.gz", "w:gz") as archive:
        archive.add(write(TABLE), "labels.csv")
    with pytest.raises(LabelwiseError, match="tar archive"):
        read_label_file(tmp_path / "labels.tar.gz")
