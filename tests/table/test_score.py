import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, precision_score

from labelwise.cli.main import main

LABELS = ["cat", "hot dog", "=top", "7"]
IMAGES = [f"patient{row}/view.jpg" for row in range(30)]
_random = np.random.default_rng(0)
TARGETS = (_random.random((30, 4)) < 0.4) | np.eye(4, dtype=bool)[np.arange(30) % 4]
LOGITS = 40 * _random.normal(TARGETS, 1)


def expected(rows=slice(None), columns=slice(None)):
    targets, logits = TARGETS[rows, columns], LOGITS[rows, columns]
    some = targets.any(axis=1)
    return pytest.approx(
        [
            average_precision_score(targets[some], logits[some], average="samples"),
            average_precision_score(targets, logits, average="macro"),
            average_precision_score(targets, logits, average="micro"),
        ]
    )


def figures(found):
    return [found["image_ap"], found["map"], found["micro_ap"]]


@pytest.fixture
def labels(write):
    return write(pd.DataFrame(TARGETS.astype(int), IMAGES, LABELS).to_csv(index_label="image"))


@pytest.fixture
def scores():
    return pd.DataFrame(LOGITS, pd.Index(IMAGES, name="image"), LABELS)


def test_rows_and_columns_in_any_order_from_another_machine(labels, scores, write, run_json):
    scores.index = ["D:\\scans\\" + image.replace("/", "\\").removesuffix(".jpg") for image in IMAGES]
    scores = scores.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.upper)
    found = run_json("score", labels, write(scores.to_csv(sep=";", decimal=","), "scores.csv"))
    assert figures(found) == expected()
    assert not any(found["left_out"].values())


def test_long_scores_as_predict_writes_them(labels, scores, write, run_json):
    rows = (
        scores.rename(columns={"=top": "'=top"})
        .reset_index()
        .melt("image", var_name="label", value_name="probability")
    )
    rows.insert(2, "score", 0.5)
    assert figures(run_json("score", labels, write(rows.to_csv(index=False), "scores.csv"))) == expected()


def test_what_only_one_table_has_is_named(labels, scores, write, run_json):
    scores = scores.iloc[2:, 1:].assign(fox=0.5)
    scores.loc["patient99/view.jpg"] = 0.5
    found = run_json("score", labels, write(scores.to_csv(), "scores.csv"))
    assert figures(found) == expected(slice(2, None), slice(1, None))
    assert found["left_out"] == {
        "images_without_scores": IMAGES[:2],
        "images_without_labels": ["patient99/view.jpg"],
        "labels_without_scores": ["cat"],
        "scores_without_labels": ["fox"],
    }


def test_a_label_that_a_list_never_names_is_absent(write, run_json):
    scores = write("image,cat,dog,fox\na.jpg,0.6,0.1,0.9\nb.jpg,0.1,0.9,0.2\n", "scores.csv")
    found = run_json("score", write("image,labels\na.jpg,cat\nb.jpg,dog\n"), scores)
    assert (found["image_ap"], found["labels_without_positive"]) == (0.75, ["fox"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,cat,7\nview.jpg,0.1,0.2\n", "ambiguous"),
        ("image,cat,7\nother.jpg,0.1,0.2\n", "no images in common"),
        ("image,fox\npatient0/view.jpg,0.1\n", "no labels in common"),
        ("image,cat,7\npatient0/view.jpg,0.1,0.2\npatient1/view.jpg,nan,0.2\n", "row 3: cat is 'nan'"),
        ("image,cat,7\npatient0/view.jpg,0.1,\n", "row 2: 7 is ''"),
        (
            "image,cat,7\npatient0/view.jpg,0.1,0.2\npatient0/view.jpg,0.3,0.2\n",
            "other scores in a later row",
        ),
        (
            "image,label,score\npatient0/view.jpg,cat,0.1\npatient1/view.jpg,7,0.3\n",
            "no score for 7 in patient0",
        ),
    ],
)
def test_refusals(labels, write, capsys, text, message):
    assert main(["score", str(labels), str(write(text, "scores.csv"))]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.sample
def test_voc_scores(sample_data, capsys):
    folder = sample_data / "voc12-val-scores"
    assert main(["score", str(folder / "labels.csv"), str(folder / "resnet50.csv")]) == 0
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()[:3]] == [
        "0.9383",
        "0.8774",
        "0.9125",
    ]


@pytest.mark.parametrize(("scale", "threshold"), [(lambda z: z, 0), (lambda z: expit(z / 40), 0.5)])
def test_logits_and_probabilities_are_cut_at_even_odds(labels, scores, write, run_json, scale, threshold):
    found = run_json("score", labels, write(scale(scores).to_csv(), "scores.csv"))
    top = (LOGITS > 0) & (LOGITS.min(1, keepdims=True) < LOGITS)
    assert found["threshold"] == threshold
    assert found["cp"] == pytest.approx(precision_score(TARGETS, LOGITS > 0, average="macro"))
    assert found["of1_top3"] == pytest.approx(f1_score(TARGETS, top, average="micro"))


def test_scores_with_no_even_odds_are_only_ranked(labels, scores, write, run_json):
    found = run_json("score", labels, write((scores + 1000).to_csv(), "scores.csv"))
    assert figures(found) == expected()
    assert (found["threshold"], found["cf1"], found["op_top3"]) == (None, None, None)
