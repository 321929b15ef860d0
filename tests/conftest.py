import gc
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

gc.set_threshold(50_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SAMPLE_DATA = os.environ.get("LABELWISE_SAMPLE_DATA")

# One thread each, since tests run side by side; and no test may reach a hub or wandb unasked.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"
if not SAMPLE_DATA:
    os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("sample") and not SAMPLE_DATA:
        pytest.skip("LABELWISE_SAMPLE_DATA is not set")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


def pytest_runtest_teardown():
    """A failed test leaves no process waiting."""
    while commands := getattr(sys.modules.get("commands"), "RUNNING", None):
        commands.pop().kill()


def pytest_collection_modifyitems(items):
    """The longest first, so that no worker is left with them at the end."""
    gc.freeze()  # Or every collection would walk all that was imported.
    items.sort(key=lambda item: not item.get_closest_marker("sample"))


@pytest.fixture(scope="session")
def sample_data():
    return Path(SAMPLE_DATA).resolve()


@pytest.fixture(scope="module")
def eight_bits():
    """The real kernels, on a CPU that has them."""
    from simulated_kernels import eight_bit_kernels

    with eight_bit_kernels():
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["LABELWISE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut would show the difference. A `Command`, which tests kill, still waits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory, private_cache):
    """A finished run with OOD sets. Copy it before changing it."""
    from commands import SMALL_DEMO

    from labelwise.cli.main import main

    base = tmp_path_factory.getbasetemp()
    run = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "digits/run"
    settings = ["data.train_images=400", "data.val_images=101", "recipe.batch_size=16", "ood.images=51"]
    with FileLock(run.parent.with_suffix(".lock")):  # The first worker trains it for all.
        assert (run / "run.json").exists() or main(
            ["train", *SMALL_DEMO, *settings, f"hydra.run.dir={run}"]
        ) == 0
    return run


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    from tiny_siglip import save_tiny_siglip

    return save_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """A browser's `Tab`, by its name. All tests share it."""
    import browsers

    with browsers.launcher(tmp_path_factory) as launch:
        yield launch


@pytest.fixture
def undrawn(monkeypatch):
    """For a test of a report's tables. Its figures are made, and not rendered to files."""
    monkeypatch.setattr("labelwise.report.writers.files._png_and_pdf", lambda name, figure: (b"", b""))


@pytest.fixture
def short_refits(monkeypatch):
    """For a test that does not judge a review's findings: each head takes a few steps."""
    from labelwise.runs.head_spec import head_spec

    def short(run):
        return replace(head_spec(run).with_recipe(shortest_epoch=0), epochs=2)

    monkeypatch.setattr("labelwise.review.judge.head_spec", short)


@pytest.fixture
def run(digits_run, tmp_path):
    """A copy of `digits_run`, to change."""
    from labelwise.runs.folder import RunFolder

    return RunFolder(shutil.copytree(digits_run, tmp_path / "run"))


@pytest.fixture(params=[1, 3], ids="{} cores".format)
def cores(request):
    """Torch's threads, of which tests otherwise have one."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)
