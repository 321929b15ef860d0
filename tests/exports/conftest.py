import pytest
from exports.written import said, write

from labelwise.data.label_files.reading import read_label_file


@pytest.fixture
def files(tmp_path):
    """Write empty files: finding an image does not open it."""

    def files(*names):
        for name in names:
            write(tmp_path / name)

    return files


@pytest.fixture
def read():
    return lambda path, **options: said(read_label_file(path, **options).manifest)
