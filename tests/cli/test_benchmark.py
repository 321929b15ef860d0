
import pytest

from labelwise.cli.overrides import composed, plain
from labelwise.config import Settings

EXPERIMENTS = ("benchmark", "benchmark_data", "benchmark_tagger", "benchmark_near", "benchmark_uncertainty")


def settings_of(experiment, *overrides):
    return Settings.parse(plain(composed("config", [f"experiment={experiment}", *overrides])))


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_each_part_takes_a_sample_set_or_a_full_one(experiment, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_SAMPLE_DATA", str(tmp_path))
    sample, full = settings_of(experiment, "data=corel5k"), settings_of(experiment, "data=voc")
    assert (sample.data.arguments["test"], sample.data.is_table) == (str(tmp_path / "corel5k/test.csv"), True)
    assert (full.data.name, full.data.is_table) == ("voc", False)
    assert (full.recipe, full.experiment_name) == (sample.recipe, "benchmark")
    assert (sample.ood.name == "none") == (experiment not in ("benchmark", "benchmark_near"))
