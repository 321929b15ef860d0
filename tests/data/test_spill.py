import os
import resource
import tempfile

import memory
import numpy as np
import pytest
from commands import figures, train
from hypothesis import given
from hypothesis import strategies as st

from labelwise import LabelwiseError
from labelwise.cli.main import main
from labelwise.data import cache, spill


@pytest.fixture(scope="module", autouse=True)
def everything_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "MOST_BYTES_IN_MEMORY", 0)
        patch.setattr(spill, "_BYTES_AT_ONCE", 1000)
        yield


def is_mapped(array):
    return isinstance(array.base, np.memmap)


@given(
    st.lists(st.integers(-9, 8)).map(lambda rows: np.array(rows, int))
    | st.lists(st.booleans(), min_size=9, max_size=9).map(np.array)
)
def test_taking_rows_is_indexing(rows):
    for array in (np.arange(27.0).reshape(9, 3), np.array(list("abcdefghi"))):
        np.testing.assert_array_equal(spill.take(array, rows), array[rows], strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reading_gives_what_numpy_reads(save, tmp_path):
    plain = np.random.default_rng(0).random((37, 21), np.float32)
    arrays = {
        "plain": plain,
        "turned": plain.T,
        "wide": plain.astype(float),
        "none": plain[:0],
        "one": plain[0, 0],
    }
    save(tmp_path / "arrays.npz", **arrays, pickled=np.array([{}]))
    with np.load(tmp_path / "arrays.npz") as archive:
        for name, array in arrays.items():
            np.testing.assert_array_equal(spill.read(archive, name), array, strict=True)
        assert is_mapped(spill.read(archive, "plain"))
        with pytest.raises(ValueError, match="allow_pickle"):
            spill.read(archive, "pickled")


def test_neither_reading_nor_taking_passes_through_memory(tmp_path):
    np.savez(tmp_path / "arrays.npz", large=np.ones((1000, 1000), np.float32))
    with memory.traced(), np.load(tmp_path / "arrays.npz") as archive:
        taken = spill.take(spill.read(archive, "large"), np.arange(999, -1, -1))
        peak = memory.peak()
    assert peak < taken.nbytes / 10
    assert taken.all()


def test_a_changed_byte_is_noticed(run):
    path = run.split_path("train")
    content = bytearray(path.read_bytes())
    content[content.index(b"features.npy") + 5000] ^= 1
    path.write_bytes(content)
    with pytest.raises(LabelwiseError, match="damaged"):
        run.predictions("train")


def test_it_leaves_no_file_and_needs_no_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    assert is_mapped(spill.empty((4, 4)))
    assert not list(cache.cache_root().iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**26, limits[1]))
    try:
        assert not is_mapped(spill.empty((2**25,)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (tmp_path / "file").touch()
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "file/cache"))
    assert not is_mapped(spill.empty((4, 4)))


def test_its_room_on_the_disk_is_taken_at_once(monkeypatch):
    with tempfile.NamedTemporaryFile() as file:
        monkeypatch.setattr(spill, "TemporaryFile", lambda **_: os.fdopen(os.dup(file.fileno()), "r+b"))
        size = spill.empty((1000, 1000)).nbytes
        assert os.fstat(file.fileno()).st_blocks * 512 >= size


@pytest.mark.parametrize("head", ["pooled", "spatial"])
@pytest.mark.usefixtures("short_refits")
def test_a_run_and_its_review_come_out_the_same(head, tmp_path, monkeypatch):
    def results(folder):
        run = train(folder, "recipe=probe", "recipe.size=48", f"head={head}")
        assert main(["review", str(folder), "--out", str(folder / "errors.csv")]) == 0
        return figures(run), (folder / "errors.csv").read_text()

    spilled = results(tmp_path / "spilled")
    monkeypatch.setattr(spill, "MOST_BYTES_IN_MEMORY", 2**40)
    assert results(tmp_path / "held") == spilled
