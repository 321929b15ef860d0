"""Labels that are held out of training, and their images as an OOD set."""

import shutil

import numpy as np
import pandas as pd
import pytest
from commands import FEW_TREES, figures, refusal

import labelwise
from labelwise.cli.main import main
from labelwise.cli.overrides import composed, plain
from labelwise.config import DataSettings, Settings
from labelwise.data.digits import read_digits, read_held_out_digits
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import Manifest
from labelwise.data.near_ood import NEAR_SPLIT, NearSplits, drawn_labels
from labelwise.data.sources import DataSet
from labelwise.errors import LabelwiseError
from labelwise.runs.folder import RunFolder
from labelwise.runs.naming import run_name

# Only cat; cat and dog; cat, and perhaps a dog; only fox.
PETS = Manifest.of("", list("abcd"), ["cat", "dog", "fox"], [[1, 0, 0], [1, 1, 0], [1, -1, 0], [0, 0, 1]])
UNLABELLED = Manifest.of("", ["x"], PETS.labels)


def images_of(splits):
    return {name: "".join(each.images) for name, each in splits.named().items()}


def test_only_images_that_are_known_to_lack_the_labels_stay_in_distribution():
    splits = NearSplits(PETS, PETS, UNLABELLED, choice=["dog"]).held_out()
    assert images_of(splits) == {"train": "ad", "val": "ad", NEAR_SPLIT: "b"}
    assert (splits.train.labels, splits.train.targets.tolist()) == (("cat", "fox"), [[1, 0], [0, 1]])
    assert "test split is left out" in splits.notes[-1]


@pytest.mark.parametrize(
    ("choice", "val", "message"),
    [
        (["dgo"], PETS, "Did you mean dog"),
        (["cat", "dog", "fox"], PETS, "every label"),
        (["cat", "fox"], PETS, "no training image is known to lack"),
        (["dog"], PETS.take(slice(1, 3)), "no validation image is known to lack"),
        (["dog"], PETS.take(slice(1)), "no validation image has one"),
        (0.1, PETS, "Give a larger share"),
    ],
)
def test_a_choice_that_leaves_a_side_empty_is_refused(choice, val, message):
    with pytest.raises(LabelwiseError, match=message):
        NearSplits(PETS, val, choice=choice).held_out()


@pytest.mark.parametrize("value", [1.5, 0.0, []])
def test_a_value_that_is_no_choice_is_refused(value):
    with pytest.raises(LabelwiseError, match="Give true, a share"):
        DataSettings.parse(
            {"_target_": "x", "name": "x", "fraction": 1, "missing": "skip", "near_ood": value}
        )


def test_a_draw_comes_close_to_its_share_and_leaves_no_label_without_images():
    targets = np.random.default_rng(0).random((1000, 40)) < np.geomspace(0.9, 0.005, 40)
    targets[:, 20] = targets[:, 21]
    train = Manifest.of("", np.arange(1000), list(map(str, range(40))), targets)
    for seed in range(10):
        is_held = np.isin(train.labels, drawn_labels(train, 0.25, seed))
        is_near = targets[:, is_held].any(1)
        assert 0.22 < is_near.mean() <= 0.25
        assert targets[~is_near][:, ~is_held].any(0).all()


def test_the_seed_draws_the_labels_of_one_data_set():
    found = []
    for seed in (0, 0, 1):
        words = [
            "data=digits",
            "data.train_images=67",
            "data.val_images=21",
            "data.near_ood=0.5",
            f"seed={seed}",
        ]
        data_set = DataSet.read(Settings.parse(plain(composed("config", words))).data)
        found.append((data_set.as_trained().train.labels, data_set.fingerprint))
    assert found[0] == found[1]
    assert (found[0][0] != found[2][0], found[0][1] == found[2][1]) == (True, True)


def test_every_choice_of_labels_or_scores_has_a_folder_of_its_own():
    changes = [
        [],
        ["data.near_ood=true"],
        ["data.near_ood=[six]"],
        ["ood.scores.vim.dimensions=8"],
        ["~ood.scores.react"],
    ]
    names = {run_name(plain(composed("config", ["experiment=demo", *change]))) for change in changes}
    assert len(names) == len(changes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A spatial head with a test split and a far set, and the tables that it was given."""
    home = tmp_path_factory.mktemp("near")
    read_digits(root=home, train_images=60, val_images=60)
    held_out = pd.read_csv(home / "val.csv")
    held_out[:30].to_csv(home / "val.csv", index=False)
    held_out[30:].to_csv(home / "test.csv", index=False)
    (far,) = read_held_out_digits(images=8).values()
    shutil.copytree(far.path(0).parent, home / "ood/far")
    tables = [f"data.{split}={home / split}.csv" for split in ("train", "val", "test")]
    small = ["backbone=tiny", "recipe.size=32", "recipe.shortest_epoch=0", "trainer.max_epochs=1", FEW_TREES]
    ood = ["data.near_ood=six", "ood=folder", f"ood.root={home / 'ood'}", "ood.gradients=false"]
    return labelwise.train("experiment=tagger", *tables, *small, *ood, f"hydra.run.dir={home / 'run'}"), home


def by_digit(home):
    """For each split, the images without a six and those with one."""
    splits = read_table_splits(*(home / f"{name}.csv" for name in ("train", "val", "test")))
    return {
        name: [each.images[each.targets[:, each.labels.index("six")] == shown].tolist() for shown in (0, 1)]
        for name, each in splits.named().items()
    }


@pytest.mark.usefixtures("undrawn")
def test_near_and_far_are_measured_in_one_run_that_never_saw_the_label(trained, tmp_path):
    run, home = trained
    expected = by_digit(home)
    for split, (lacking, _) in expected.items():
        assert run.predictions(split).images.tolist() == lacking
    assert run.predictions(NEAR_SPLIT).images.tolist() == expected["test"][1]
    assert "six" not in labelwise.load(run).labels
    assert main(["report", str(run), "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "tables/table1.csv").set_index("Score")
    for name in ("held_out_labels", "far"):
        assert (
            table.filter(like=name)
            .loc[["react", "vim", "evidence2_printed"]]
            .filter(like="AUROC")
            .iloc[:, 0]
            .notna()
            .all()
        )


def test_evaluate_parts_the_images_as_training_did(trained, tmp_path, capsys):
    run, home = RunFolder(shutil.copytree(trained[0], tmp_path / "run")), trained[1]
    assert main(["evaluate", str(run), "trainer.accelerator=cpu"]) == 0
    assert figures(run) == pytest.approx(figures(trained[0]), abs=1e-4)

    assert main(["evaluate", str(run), "data=table", f"data.train={home / 'val.csv'}"]) == 0
    (other,) = map(RunFolder, (run.path / "evaluations").iterdir())
    assert [sorted(other.predictions(split).images) for split in ("val", NEAR_SPLIT)] == by_digit(home)["val"]
    assert "cannot change data.near_ood" in refusal(capsys, "evaluate", run, "data.near_ood=one")


def test_ood_near_needs_labels_to_hold_out(tmp_path, capsys):
    assert "data.near_ood=true" in refusal(
        capsys, "train", "experiment=demo", "ood=near", f"hydra.run.dir={tmp_path}"
    )
