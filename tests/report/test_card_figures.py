"""Each figure in the model card's sentences, worked out again from the files that `predict` writes."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelwise
from labelwise.cli.main import main

LABELS = ["red", "green", "blue", "stripes", "black"]
PROMISE = ["--precision", "0.9", "--recall", "0.9"]


def write_split(folder, split, count, random):
    """Red is plain to see, green less so, blue is half guesswork, and the last two are rare."""
    targets = (random.random((count, 5)) < [0.4, 0.4, 0.4, 0.045, 0.045]).astype(int)
    names = [f"{split}/{'a_long_name_' * 3}{row}_of_{count}.png" for row in range(count)]
    (folder / split).mkdir()
    for name, row in zip(names, targets, strict=True):
        colour = 90 + 60 * row[:3] + random.normal(0, [8, 20, 50])
        pixels = colour + random.normal(0, 25, (16, 16, 3))
        pixels[:6:2] += 255 * row[3]
        pixels[8:, 8:] -= 255 * row[4]
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name)
    pd.DataFrame(targets, pd.Index(names, name="image"), LABELS).to_csv(folder / f"{split}.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a run and its report."""
    folder, random = tmp_path_factory.mktemp("card"), np.random.default_rng(0)
    write_split(folder, "train", 250, random)
    write_split(folder, "val", 150, random)
    data = ["data=table", f"data.train={folder}/train.csv", f"data.val={folder}/val.csv"]
    model = [
        "backbone=tiny",
        "recipe=probe",
        "recipe.size=16",
        "recipe.shortest_epoch=0",
        "trainer.max_epochs=30",
    ]
    assert main(["train", *data, *model, "false_alarm_rate=0.02", f"hydra.run.dir={folder}/run"]) == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("labelwise.report.writers.files._png_and_pdf", lambda name, figure: (b"", b""))
        assert main(["report", str(folder / "run"), "--out", str(folder / "report")]) == 0
    return folder


@pytest.fixture(scope="module")
def card(folder):
    return (folder / "report/report.md").read_text().replace("\\", "")


def predicted(folder, name, *flags):
    """A row for each validation image and label, with whether it `is_true`."""
    out = folder / f"{name}.csv"
    assert main(["predict", str(folder / "run"), str(folder / "val.csv"), "--out", str(out), *flags]) == 0
    truth = pd.read_csv(folder / "val.csv").melt("image", var_name="label", value_name="is_true")
    return pd.read_csv(out).merge(truth.astype({"is_true": bool}))


@pytest.fixture(scope="module")
def guesses(folder):
    return predicted(folder, "guesses")


@pytest.fixture(scope="module")
def answers(folder):
    return predicted(folder, "answers", *PROMISE)


def percent(share):
    return f"{100 * share:.0f} %"


def table(folder, name):
    return pd.read_csv(folder / f"report/tables/{name}.csv")


def test_the_verdicts_open_the_card_and_are_predicts(folder, card, answers):
    promised = labelwise.load(folder / "run").predict(folder / "val", precision=0.9, recall=0.9).promised
    top, verdicts = card.split("\n## ")[1], promised["labels"]
    assert {each["verdict"] for each in verdicts.values()} == {"accept", "check by hand", "too few examples"}
    for label, each in verdicts.items():
        (line,) = re.findall(f"^- {each['verdict'].capitalize()} .*", top, re.MULTILINE)
        assert re.search(
            rf"\b{label}\b" + rf" \(.* {each['more_examples']} more\)" * bool(each["more_examples"]), line
        )
    saying_yes = answers[answers.decision == "yes"].label.nunique()
    assert f"For some labels. {saying_yes} of its 5 labels" in top
    assert f"asks a person about {5 * (answers.decision == 'ask').mean():.1f} of its 5 labels" in top
    recall = table(folder, "verdicts").set_index("Label")["Promise of recall"]
    assert set(recall.index[recall == "its own"]) == set(promised["recall"]["each"])
    assert set(recall.index[recall == "shared"]) == set(promised["recall"]["together"]) == set(LABELS[3:])
    assert "2 labels are too rare to prove their own recall, so they share one" in top


def test_each_labels_row_is_predicts(folder, answers):
    for row in table(folder, "verdicts").to_dict("records"):
        own = answers[answers.label == row["Label"]]
        yeses, true = own[own.decision == "yes"], own[own.is_true]
        expected = {
            "Yeses": len(yeses),
            "Yeses right": yeses.is_true.mean(),
            "True tags": len(true),
            "Of those: Yes": (true.decision == "yes").mean(),
            "Of those: Yes or ask": (true.decision != "no").mean(),
            "Images asked about": (own.decision == "ask").mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_the_work_saved_is_predicts_and_the_finished_images_have_their_mistakes(card, answers):
    asked, is_wrong = answers.decision == "ask", (answers.decision == "yes") != answers.is_true
    finished = ~asked.groupby(answers.image).any()
    wrong = is_wrong.groupby(answers.image).any()[finished]
    assert 0 < wrong.sum() < len(wrong)
    for sentence in (
        f"It answers {percent(1 - asked.mean())} of the yes-or-no questions",
        f"{percent((answers[answers.is_true].decision == 'yes').mean())} of the true tags get a yes",
        f"{percent(asked.mean())} of all questions go to a person",
        f"{percent(finished.mean())} of the images leave nothing to ask",
        f"wrong or missing in {wrong.sum()} ({percent(wrong.mean())}) of those {len(wrong)}",
        f"asked about in full: here {answers[answers.is_ood].image.nunique()} of 150",
    ):
        assert sentence in card


def test_the_cost_of_each_kind_of_promise_is_predicts(folder, card, answers):
    pooled = predicted(folder, "pooled", *PROMISE, "--no-per-label")
    accepted, asked = (pooled[pooled.is_true].decision == "yes").mean(), (pooled.decision == "ask").mean()
    assert f"would accept {percent(accepted)} of the true tags and ask {percent(asked)} of" in card
    for row, cells in zip(table(folder, "promise_cost").to_dict("records"), (answers, pooled), strict=False):
        yeses, true = cells[cells.decision == "yes"], cells[cells.is_true]
        each = yeses.groupby("label").is_true.agg(["mean", "size"]).query("size >= 10")["mean"]
        expected = {
            "Tags accepted": (true.decision == "yes").mean(),
            "Questions asked": (cells.decision == "ask").mean(),
            "Yeses right": yeses.is_true.mean(),
            "True tags not missed": (true.decision != "no").mean(),
            "Worst label: Yeses right": each.min(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_the_quality_and_the_weakest_label_are_predicts(card, guesses):
    cells = guesses.assign(right=guesses.predicted & guesses.is_true)
    counts = cells.groupby("label")[["predicted", "is_true", "right"]].sum()
    tagged, true, right = counts.sum()
    assert f"Precision: {percent(right / tagged)} " in card
    assert f"Recall: {percent(right / true)} " in card
    assert f"gives {tagged - right} wrong tags and misses {true - right}, on 150 validation images" in card

    worst = (counts.right / (counts.predicted + counts.is_true)).idxmin()
    tagged, true, right = counts.loc[worst]
    assert (
        f"the weakest is {worst}. {tagged - right} of its {tagged} tags are wrong "
        f"({percent(1 - right / tagged)}), and {true - right} of its {true} true tags are missed "
        f"({percent(1 - right / true)})."
    ) in card
    weak = counts.index[counts.right < 0.9 * counts[["predicted", "is_true"]].max(axis=1)]
    count, named = re.search(r"under 90 % for (\d) of 5 labels: (.*)\.\*\*", card).groups()
    assert (int(count), set(named.split(", "))) == (len(weak), set(weak))


def test_a_mistake_has_its_whole_name_and_predicts_probability(folder, guesses):
    mistakes = table(folder, "mistakes").merge(
        guesses, left_on=["Image", "Label"], right_on=["image", "label"]
    )
    assert (mistakes.predicted != mistakes.is_true).all()
    page = (folder / "report/index.html").read_text()
    shown = re.findall(r"<figcaption>(\d+) % likely<br>(.*)</figcaption>", page)
    plain = mistakes[mistakes.probability.between(0.005, 0.995)]
    assert shown == [(f"{100 * row.probability:.0f}", row.image) for row in plain.itertuples()] != []
