import pytest
import torch
from commands import TINY, assert_same_weights, refusal, train

from labelwise import BCELoss
from labelwise.config import HeadSettings
from labelwise.errors import DivergedError
from labelwise.heads.recipes import packaged_recipe
from labelwise.heads.spec import HeadSpec
from labelwise.heads.tuning import tuned
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.known_probability import World

PROBE = ["recipe=probe", "recipe.size=32"]


def tuned_recipe(**grid):
    sample, recipe = World(8, 4).sample(300), packaged_recipe("probe")[0].changed(tuning=grid, batch_size=64)
    spec = HeadSpec(HeadSettings.pooled(), BCELoss(), recipe, 3)
    return tuned(spec, FeatureTable(sample.features), sample.targets, torch.arange(300), seed=0).recipe


def test_a_rate_that_learns_beats_one_that_stands_still_and_one_that_diverges():
    assert tuned_recipe(head_lr=[0.0, 0.1, torch.finfo().max / 100]).head_lr == 0.1
    with pytest.raises(DivergedError, match="Every combination"):
        tuned_recipe(head_lr=[torch.finfo().max / 100])


def test_a_tuned_run_is_the_run_with_the_values_that_it_chose(tmp_path):
    run = train(tmp_path / "tuned", *PROBE, "recipe.tuning={ridge:[0.001,30],head_lr:[0,0.2]}")
    chosen = run.record()["chosen"]
    assert chosen["head_lr"] == 0.2
    plain = train(tmp_path / "plain", *PROBE, *(f"recipe.{key}={value}" for key, value in chosen.items()))
    assert_same_weights(run, plain)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["recipe.tuning={ridge:[1]}"], "needs recipe.frozen=true"),
        ([*PROBE, "recipe.tuning={size:[1]}"], "'ridge' or 'head_lr'"),
        ([*PROBE, "recipe.tuning={ridge:[]}"], "recipe.tuning.ridge"),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(overrides, cause, tmp_path, capsys):
    assert cause in refusal(capsys, "train", *TINY, *overrides, f"hydra.run.dir={tmp_path}")
