"""`estimator=` takes a built-in name, as released, or a YAML file of the user's."""

import shutil
import sys

import pytest
from commands import REPOSITORY, refusal

import labelwise
from labelwise.cli.main import main
from labelwise.cli.overrides import composed
from labelwise.uncertainty.estimators import ESTIMATORS

OWN_CODE = f"--config-dir={REPOSITORY / 'tests/own_code'}"


@pytest.fixture(autouse=True)
def not_yet_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sys.modules.pop("counting", None)


@pytest.mark.parametrize("typed", [f"estimator={name}" for name in ESTIMATORS])
def test_a_built_in_name_stays_a_string_and_replaces_the_experiments(typed):
    assert composed("config", ["experiment=table2", typed]).estimator == typed.partition("=")[2]


def test_a_users_estimator_is_saved_and_loaded_with_its_arguments(run):
    for override, strength in [("estimator=counted", 200), ("estimator.share=0.1", 40)]:
        assert main(["evaluate", str(run), OWN_CODE, override]) == 0
        val = run.predictions("val")
        result = labelwise.load(run).predict(val.manifest.path(0))
        assert val.a + val.b == pytest.approx(strength, rel=1e-4)
        assert result.a + result.b == pytest.approx(strength, rel=1e-4)


def test_a_stored_estimator_is_imported_only_from_the_users_folders(run, tmp_path, capsys, monkeypatch):
    assert main(["evaluate", str(run), OWN_CODE, "estimator=counted"]) == 0
    del sys.modules["counting"]
    monkeypatch.syspath_prepend(shutil.copytree(REPOSITORY / "tests/own_code", tmp_path / "installed"))
    for overrides in ([], ["estimator.share=1"]):
        assert "give estimator._target_" in refusal(capsys, "evaluate", run, *overrides)
    assert "estimator" in refusal(capsys, "evaluate", run, "~estimator")
    with pytest.raises(labelwise.LabelwiseError, match=r"needs the estimator counting\.Counted"):
        labelwise.load(run)
    assert main(["evaluate", str(run), "estimator=laplace"]) == 0
    assert labelwise.load(run).labels == run.predictions("val").labels
    assert "counting" not in sys.modules


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("estimator.name=blend", "a name of labelwise's"),
        ("~estimator.name", "estimator.name needs a value"),
        ("estimator._target_=labelwise.Head", "subclass of labelwise.Estimator"),
        ("+estimator.shar=1", "unexpected keyword argument 'shar'"),
    ],
)
def test_a_mistake_is_refused_before_training(override, words):
    with pytest.raises(labelwise.LabelwiseError, match=words):
        labelwise.train(OWN_CODE, "estimator=counted", override)
