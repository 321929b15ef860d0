"""`labelwise audit`, on tags whose truth is known."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import memory
import numpy as np
import pandas as pd
import pytest
from commands import refusal

from labelwise.cli.main import main
from labelwise.data.table.label_table import read_label_table
from labelwise.data.tags import files as tag_files
from labelwise.runs.folder import RunFolder

RATES = {"dog": 0.4, "=café, noir": 0.2, "007": 0.03, "NA": 0.3}
KEYS = ["image", "label"]
ANSWERED = ("audit", "tags.csv", "--answers", "sample.csv")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def batch(images=600, rates=RATES, seed=0):
    """Rows as `tag` writes them, and `truth` beside."""
    random = np.random.default_rng(seed)
    truth = (random.random((images, len(rates))) < list(rates.values())).ravel()
    logits = np.where(truth, 2, -4) + random.normal(0, 2, truth.shape)
    rows = pd.MultiIndex.from_product([[f"new/é {n}.jpg" for n in range(images)], rates], names=KEYS)
    columns = {
        "probability": np.float32(1 / (1 + np.exp(-logits))),
        "calibrated": None,
        "predicted": logits > 0,
    }
    return pd.DataFrame(columns | {"decision": None, "truth": truth}, rows).reset_index()


def table(path):
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    return rows.assign(label=rows.label.str.removeprefix("'"))


def filled(rows, *options):
    """The sample with its true answers, and the model's beside them."""
    rows.drop(columns="truth").to_csv("tags.csv", index=False)
    assert main(["audit", "tags.csv", "--out", "empty.csv", "--overwrite", *options]) == 0
    sample = table("empty.csv").merge(rows)
    return sample.assign(value=np.where(sample.truth, "1", "0"))


def save(sample, **options):
    sample[[*KEYS, "value"]].to_csv("sample.csv", index=False, **options)


def shown(capsys, *options, sample=None):
    if sample is not None:
        save(sample)
    capsys.readouterr()
    assert main([*ANSWERED, "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)["labels"]


def test_the_sample_is_seeded_and_hides_the_tags():
    sample = filled(rows := batch())
    assert list(table("empty.csv")) == [*KEYS, "value"]
    assert set(table("empty.csv").value) == {""}
    assert "'=café" in Path("empty.csv").read_text()
    assert sample.label.value_counts().between(60, 70).all()
    assert not sample.duplicated(KEYS).any()
    assert abs(np.corrcoef(sample.predicted, sample.index)[0, 1]) < 0.2
    assert (sample.label != sample.label.shift()).mean() > 0.6
    assert filled(rows.sample(frac=1, random_state=0))[KEYS].equals(sample[KEYS])
    assert len(filled(rows, "--seed", "1").merge(sample, on=KEYS)) < len(sample) / 2
    save(sample)
    targets = read_label_table("sample.csv", find_images=False).manifest.targets
    assert ((targets == 1).sum(), (targets == 0).sum()) == (sample.truth.sum(), (~sample.truth).sum())


def test_the_likeliest_misses_are_drawn_most_densely():
    rows = batch(3000, {"dog": 0.05})
    drawn = rows.image.isin(filled(rows, "--count", "400").image)[~rows.predicted]
    is_likely = rows.probability[~rows.predicted].rank(pct=True) > 0.95
    assert drawn[is_likely].mean() > 2 * drawn[~is_likely].mean() > 0


def test_the_intervals_cover_a_batch_that_the_model_got_wrong(capsys):
    rows = batch(400, {f"label {n}": 0.5 for n in range(60)})
    rows["truth"] ^= np.random.default_rng(1).random(len(rows)) < 0.15
    found = shown(capsys, sample=filled(rows))
    right = (rows.truth & rows.predicted).groupby(rows.label).sum()
    for name, whole in {"precision": rows.predicted, "recall": rows.truth}.items():
        shares = right / whole.groupby(rows.label).sum()
        low, high = np.array([found[label][name] for label in shares.index]).T
        assert ((low <= shares) & (shares <= high)).mean() >= 0.9
        assert (high - low).mean() < 0.35


def test_few_tags_are_checked_whole(capsys):
    rows = batch(600, {"dog": 0.07})
    share = rows.truth[rows.predicted].mean()
    found = shown(capsys, sample=filled(rows))["dog"]
    assert 30 < found["yes"] < 60
    assert found["precision"] == pytest.approx([share, share])
    assert found["recall"][0] < found["recall"][1]


def test_an_ask_is_no_tag_and_no_miss(capsys):
    rows = batch(50, {"dog": 0.5})
    rows["decision"] = np.select([rows.probability > 0.9, rows.probability > 0.5], ["yes", "ask"], "no")
    found, present = shown(capsys, sample=filled(rows))["dog"], rows.decision[rows.truth]
    assert found["precision"] == pytest.approx([rows.truth[rows.decision == "yes"].mean()] * 2)
    assert found["recall"] == pytest.approx([(present != "no").mean()] * 2)
    assert found["recall_of_yes"] == pytest.approx([(present == "yes").mean()] * 2)
    assert found["recall_of_yes"][0] < found["recall"][0] < 1


def test_the_table_gives_a_verdict_that_follows_the_levels(capsys):
    truth = {"good": (10, 0, 0), "loose": (8, 3, 0), "shy": (4, 0, 6), "never": (0, 0, 0)}
    rows = batch(20, dict.fromkeys(truth, 0))
    for label, (right, wrong, missed) in truth.items():
        kinds = np.repeat(range(4), [right, wrong, missed, 20 - right - wrong - missed])
        rows.loc[rows.label == label, ["predicted", "truth"]] = np.c_[kinds < 2, kinds % 2 == 0]
    save(filled(rows))
    capsys.readouterr()
    assert main(ANSWERED) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[3:7]] == [
        "good 10 100% accept 100% enough",
        "loose 11 72% check by hand 100% enough",
        "shy 4 100% accept 40% misses too many",
        "never 0 - no tags 0 to 100% in no image",
    ]
    found = shown(capsys, "--precision", "0.7", "--recall", "0.4")
    assert (found["loose"]["precision_verdict"], found["shy"]["recall_verdict"]) == ("accept", "enough")


@pytest.mark.parametrize("count", ["20", "60", "100"])
def test_leaving_out_the_models_errors_does_not_flatter_it(capsys, count):
    sample = filled(batch(), "--count", count)
    honest, is_error = shown(capsys, sample=sample), sample.truth != sample.predicted
    opposite = sample[is_error].assign(value=np.where(sample.truth[is_error], "0", "1"))
    ways = [sample.assign(value=sample.value.mask(is_error, mark)) for mark in ("", "?")]
    blank, *others = (
        shown(capsys, sample=way) for way in [*ways, sample[~is_error], pd.concat([sample, opposite])]
    )
    assert others == [blank] * 3
    assert blank != honest
    for label in RATES:
        for name in ("precision", "recall"):
            assert blank[label][name][0] == honest[label][name][0]
            assert blank[label][name][1] >= honest[label][name][1]


def test_some_labels_may_be_audited_alone(capsys):
    sample = filled(batch(), "--count", "80")
    whole, alone = shown(capsys, sample=sample), shown(capsys, sample=sample[sample.label == "dog"])
    assert alone["dog"] == whole["dog"]
    assert alone["NA"]["precision"] == alone["NA"]["recall"] == [0, 1]


def test_a_spreadsheet_may_save_the_sample_anew(capsys):
    sample = filled(batch())
    expected = shown(capsys, sample=sample)
    sample = sample.sort_values("image").replace({"007": "7", "=café, noir": "'=café, noir"})
    save(sample.replace({"value": {"1": "WAHR", "0": "FALSCH"}}), sep=";", encoding="utf-16")
    assert shown(capsys) == expected
    garbled = {name: sample[name].map(lambda text: text.encode().decode("cp1252")) for name in KEYS}
    save(sample.assign(**garbled), encoding="utf-8-sig")
    assert shown(capsys) == expected
    sample[["value", "label", "image"]].assign(notes="").to_excel("sample.xlsx")
    assert shown(capsys, "--answers", "sample.xlsx") == expected


def test_a_larger_sample_keeps_the_answers(capsys):
    save(sample := filled(batch()))
    assert main([*ANSWERED, "--count", "150", "--out", "more.csv"]) == 0
    more = table("more.csv")
    assert len(more) > 2 * len(sample)
    assert more[more.value != ""].reset_index(drop=True).equals(sample[[*KEYS, "value"]])


def test_rows_that_were_not_drawn_are_refused(capsys):
    sample = filled(rows := batch(120))
    chosen = rows[~rows.image.isin(sample.image[sample.label == "dog"]) & (rows.label == "dog")][:1]
    save(pd.concat([sample, chosen.assign(value="1")]))
    assert f"sample.csv, row {len(sample) + 2}: 'dog' in '{chosen.image.item()}'" in refusal(
        capsys, *ANSWERED
    )


def test_tags_that_were_corrected_by_the_answers_are_refused(capsys):
    save(sample := filled(rows := batch()))
    is_drawn = rows.set_index(KEYS).index.isin(sample.set_index(KEYS).index)
    again = filled(rows.assign(predicted=rows.predicted.mask(is_drawn, rows.truth)))
    assert "as they were then" in refusal(capsys, *ANSWERED)
    assert len(again.merge(sample, on=KEYS)) < len(sample) / 2


def test_answers_are_never_written_over(capsys):
    sample = filled(batch())
    save(sample.assign(value=["1"] + [""] * (len(sample) - 1)))
    before = Path("sample.csv").read_bytes()
    assert "holds answers" in refusal(capsys, "audit", "tags.csv", "--out", "sample.csv", "--overwrite")
    assert "is an input" in refusal(capsys, "audit", "tags.csv", "--out", "tags.csv", "--overwrite")
    assert "--overwrite" in refusal(capsys, "audit", "tags.csv", "--out", "empty.csv")
    assert Path("sample.csv").read_bytes() == before


@pytest.mark.parametrize("value", ["maybe", "x", "2"])
def test_an_odd_answer_is_named(capsys, value):
    sample = filled(batch(10))
    sample.loc[3, "value"] = value
    save(sample)
    assert f"sample.csv, row 5: value is '{value}'" in refusal(capsys, *ANSWERED)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows[rows.predicted], "a row for every image and label"),
        (lambda rows: pd.concat([rows, rows]), "more than once"),
        (lambda rows: rows[:0], "has no rows"),
        (lambda rows: rows.drop(columns="predicted"), "the column predicted is missing"),
        (lambda rows: rows.assign(probability=rows.probability.drop(5)), "row 7 has no probability"),
        (lambda rows: rows.assign(decision=["no"] * 39 + ["sure"]), "the decision in row 41"),
    ],
)
def test_tags_that_cannot_be_audited_are_refused(capsys, spoil, words):
    spoil(batch(10)).to_csv("tags.csv", index=False)
    assert words in refusal(capsys, "audit", "tags.csv", "--out", "sample.csv")
    assert not Path("sample.csv").exists()


@pytest.mark.parametrize("promise", [[], ["--precision", "0.8", "--recall", "0.9"]])
def test_it_reads_all_that_predict_writes(digits_run, capsys, promise):
    val = RunFolder(digits_run).predictions("val").manifest
    Path("-new").mkdir()
    for row in range(12):
        shutil.copy(val.path(row), f"-new/{row} é,+.png")
    samples, counts = {}, {}
    for name in ["tags.csv", "tags.parquet", "tags.jsonl", "tags.json", "shards.parquet", "shards.json"]:
        shards = ["--shard-size", "5"] * name.startswith("shards")
        assert main(["predict", str(digits_run), "./-new", "--out", name, *promise, *shards]) == 0
        assert ("`labelwise audit`" in capsys.readouterr().out) == bool(promise)
        assert main(["audit", name, "--out", "sample.csv", "--overwrite"]) == 0
        samples[name] = Path("sample.csv").read_bytes()
        capsys.readouterr()
        assert main(["audit", name, "--answers", "sample.csv", "--json"]) == 0
        labels = json.loads(capsys.readouterr().out)["labels"]
        counts[name] = {label: (found["yes"], found["ask"]) for label, found in labels.items()}
    rows = pd.read_parquet("tags.parquet")
    is_asked = rows.decision == "ask" if promise else rows.is_ood
    expected = pd.DataFrame({"yes": rows.predicted, "ask": is_asked & bool(promise)})
    ticked = pd.DataFrame({"yes": rows.predicted & ~rows.is_ood, "ask": is_asked})
    for name, found in counts.items():
        sums = (ticked if name.endswith(".json") else expected).groupby(rows.label).sum()
        assert found == {label: tuple(row) for label, row in sums.iterrows()}
    assert len({content for name, content in samples.items() if not name.endswith(".json")}) == 1


def test_memory_does_not_grow_with_the_batch(monkeypatch):
    monkeypatch.setattr(tag_files, "_STRETCH_ROWS", 500)
    peaks = []
    for images in (10, 2000, 20_000):  # The first pays for the imports.
        batch(images, {"dog": 0.3}).to_parquet("tags.parquet")
        with memory.traced():
            assert main(["audit", "tags.parquet", "--out", "sample.csv", "--overwrite"]) == 0
            peaks.append(memory.peak())
    assert peaks[2] - peaks[1] < 18_000 * 4


def test_it_needs_no_torch():
    save(filled(batch(10)))
    code = (
        f"import sys, labelwise.cli.main as m; assert not m.main({ANSWERED}) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
