"""Reading takes the memory and the work that a file's size suggests, however many labels it has."""

import subprocess
import sys

import pytest

from labelwise.data.table import vocabulary
from labelwise.data.table.sheet import Column
from labelwise.errors import LabelwiseError

PEAK = """
import re, sys
from labelwise.data.label_files.reading import read_label_file
targets = read_label_file(sys.argv[1], find_images=False).manifest.targets
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(*targets.shape, targets[-1].argmax(), peak)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("labels.csv", "image,labels\n", "{0}.jpg,tag{0}\n"),
        ("labels.csv", "image,label,value\n", "{0}.jpg,tag{0},1\n"),
        ("metadata.jsonl", "", '{{"file_name": "{0}.jpg", "labels": ["tag{0}"]}}\n'),
    ],
)
def test_a_label_for_each_image_takes_less_memory_than_the_matrix(write, name, header, row):
    size = 16_000
    path = write(header + "".join(map(row.format, range(size))), name)
    output = subprocess.check_output([sys.executable, "-c", PEAK, path], text=True)
    *found, peak_kilobytes = map(int, output.split())
    assert found == [size, size, size - 1]
    assert 1024 * peak_kilobytes < size * size


def test_a_wide_table_is_refused_without_comparing_each_column_with_every_other(read, monkeypatch):
    labels, comparisons = 1000, []
    monkeypatch.setattr(vocabulary, "MAX_LABELS", labels - 1)
    monkeypatch.setattr(Column, "__eq__", lambda one, other: comparisons.append(1) or one is other)
    monkeypatch.setattr(Column, "__hash__", lambda column: comparisons.append(1) or id(column))
    header = ",".join(f"tag{k}" for k in range(labels))
    rows = "".join(f"{row}.jpg{',0,1' * (labels // 2)}\n" for row in range(6))
    with pytest.raises(LabelwiseError, match="1,000 labels or more"):
        read(f"image,{header}\n{rows}")
    assert len(comparisons) < 50 * labels
