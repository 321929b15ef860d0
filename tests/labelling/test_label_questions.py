"""What the app asks, what its gallery finds, and how it finishes."""

import json
import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas as pd
from label_app import COLOURS, App, cells_in, draw_pictures, true_cells

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import BY_MODEL
from labelwise.labelling.asking import GRID
from labelwise.labelling.groups import draws
from labelwise.runs.folder import RunFolder


def names_in(question):
    return [image["name"] for image in question["images"]]


def test_it_starts_from_the_names_as_tag_does_and_ends_with_their_words(tmp_path, table, tiny_siglip, capsys):
    truth = draw_pictures(tmp_path / "pictures", 70)
    words = {"red": "red", "bicycle": "bicycle", "c07": "a green field"}
    tagged = labelwise.from_names(words, weights=tiny_siglip).predict(tmp_path / "pictures").probability
    tag = [
        "tag",
        tmp_path / "pictures",
        "--labels",
        "red",
        "--weights",
        tiny_siglip,
        "--out",
        tmp_path / "tags.csv",
    ]
    assert main(list(map(str, tag))) == 0
    verb, folder, *_, option, names, weights = shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]
    assert (verb, folder) == ("label", str(tmp_path / "pictures"))
    app = App(table, truth, option, names, "backbone=siglip2", weights)
    app.settled()

    def assert_begins_with(label):
        asked, chances = app.answer(), dict(zip(truth, tagged[:, list(words).index(label)], strict=True))
        shown = [chances[name] for name in names_in(asked)]
        assert (asked["kind"], asked["labels"], len(shown)) == ("grid", [label], GRID)
        assert shown == sorted(shown, reverse=True)
        assert shown[0] == max(chances.values())
        assert [image["likely"] for image in asked["images"]] == [chance > 0.5 for chance in shown]

    assert_begins_with("red")
    app.post("/api/labels", text="bicycle, c07\nBicycle")
    app.post("/api/labels/change", name="c07", words=words["c07"])
    assert_begins_with("bicycle")
    assert_begins_with("c07")
    app.post("/api/labels", names=["picture"])
    app.give(range(2 * GRID), "picture", "yes")
    app.settled()
    purposes = [(it["purpose"], *it["labels"]) for it in (app.answer() for _ in range(4))]
    assert ("unlikeliest", "picture") in purposes
    app.post("/api/labels/remove", name="picture")
    assert app.found(words="bicycle") == [app.names[row] for row in (-tagged[:, 1]).argsort()]
    assert sorted(app.found(words="never <b>seen</b>", name="00")) == [it for it in truth if "00" in it]

    app.post("/api/labels/change", name="red", new_name="scarlet")
    app.give(range(60, 70), "scarlet", "no")
    run = RunFolder(Path(app.post("/api/finish")["run"]))
    assert "--precision" not in app.command.finish()  # It would accept nothing.
    assert run.record()["described"] == {"c07": words["c07"]}
    again = App(table, truth, "--labels", "red,blue")
    assert [it["name"] for it in again.get("/api/state")["labels"]] == ["scarlet", "bicycle", "c07", "blue"]


def test_questions_end_with_the_verdicts_which_rest_on_the_random_sample_alone(app, table):
    order = [app.names[row] for row in draws(app.names).argsort()]
    found = [row for row, name in enumerate(app.names) if app.shows(name, "red") and name in order[-50:]]
    for label in COLOURS:  # Whole images, and so the likeliest to pass for a sample
        for value in (True, False):
            if rows := [row for row in found if app.shows(app.names[row], label) == value]:
                app.give(rows, label, "yes" if value else "no")
    assert app.settled()["quality"]["images"] == 0

    questions = []
    while app.settled() and app.get("/api/question")["kind"] != "done":
        accepted = [it["name"] for it in app.get("/api/state")["labels"] if it["verdict"] == "accept"]
        questions.append(asked := app.answer())
        assert asked["validation"] or asked["labels"][0] not in accepted
        while asked["validation"] and asked["labels"] != ["blue"]:
            questions.append(asked := app.answer())
    state = app.get("/api/state")
    assert [label["verdict"] for label in state["labels"]] == ["accept"] * 3
    assert state["answers"] == len(true_cells(app, questions)) + 3 * len(found) < 3 * len(order)
    assert {image["likely"] for it in questions if it["validation"] for image in it["images"]} == {None}

    run = RunFolder(Path(app.post("/api/finish")["run"]))
    assert "--precision 0.9 --recall 0.9" in app.command.finish()
    manifest = read_label_file(table).manifest
    assert set(manifest.images[manifest.measurable()]) == set(order[: state["quality"]["images"]])
    assert 0.1 < len(run.predictions("val")) / state["quality"]["images"] < 0.3
    assert set(run.predictions("val").images) <= set(manifest.images[manifest.measurable()])
    assert set(manifest.images[~manifest.measurable()]) <= set(run.predictions("train").images)


def test_a_skipped_grid_is_passed_over_and_a_skipped_sample_comes_back(app):
    def skip(**wish):
        asked = app.get("/api/question", **wish)
        rows = [image["id"] for image in asked["images"]]
        app.post("/api/skip", images=rows, labels=asked["labels"], validation=asked["validation"])
        return asked

    assert set(names_in(skip(label="red"))).isdisjoint(names_in(app.answer(label="red")))
    sample = skip(only="sample")
    assert not any(app.answer(only="sample", label="blue")["validation"] for _ in range(3))
    assert names_in(app.get("/api/question", only="sample")) == names_in(sample)


def test_the_gallery_filters_by_answers_and_by_what_a_fit_without_them_says(app):
    answers = [
        {"image": row, "label": label, "value": "yes" if app.shows(name, label) != (row < 2) else "no"}
        for row, name in enumerate(app.names)
        for label in COLOURS
    ]
    app.post("/api/answers", answers=answers)
    app.give(range(100, 160), "red", None)
    app.give([2, 3], "blue", "unsure")
    app.settled()
    assert {*app.names[:2]} <= set(app.found(state="disagrees"))
    assert len(app.found(state="disagrees")) < 10
    assert app.found(state="unsure") == app.names[2:4]
    assert sorted(app.found(label="red", state="unanswered")) == app.names[100:]
    reds = {name for name in app.names if app.shows(name, "red")}
    assert set(app.found(label="red", state="yes")) == reds.intersection(app.names[:100]) ^ {*app.names[:2]}
    assert len(set(app.found(label="red", state="tagged")) ^ reds.intersection(app.names[100:])) < 4
    assert app.found(name="PICTURES/15 .png") == app.names[150:]
    first, *alike = app.found(like=7)[:6]
    assert (first, [app.truth[name] for name in alike]) == (app.names[7], [app.truth[first]] * 5)


def test_a_stopped_training_goes_on_in_the_same_folder(table, truth, tmp_path):
    slow = ["trainer.max_epochs=60", "trainer.checkpoint_seconds=0"]
    app = App(table, truth, "--labels", "red", *slow)
    for value in (True, False):
        app.give(
            [row for row in range(40) if app.shows(app.names[row], "red") == value],
            "red",
            "no" if not value else "yes",
        )
    assert app.post("/api/finish", stay=True)["stage"] == "training"
    app.command.wait_until((tmp_path / "labels-run/checkpoint.pt").exists)
    os.kill(app.command.pid, signal.SIGINT)
    app.command.finish()

    again = App(table, truth, *slow)
    assert again.get("/api/state")["finish"]
    assert again.post("/api/finish")["run"] == str(tmp_path / "labels-run")
    assert "Resuming at step" in again.command.finish()
    assert [run.name for run in tmp_path.glob("labels-run*")] == ["labels-run"]


def test_a_batchs_audit_and_asks_are_answered_and_give_its_final_tags(
    table, truth, tmp_path, capsys, write_tags
):
    tags, decisions = write_tags(truth)
    app = App(table, truth, "--tags", tags)
    questions = app.answer_until_done()
    assert main(["audit", str(tags), "--out", str(tmp_path / "sample.csv")]) == 0
    sample = pd.read_csv(tmp_path / "sample.csv")
    audited = true_cells(app, [it for it in questions if it["purpose"] == "audit"])
    assert set(audited) == set(zip(sample.image, sample.label, strict=True))
    assert {image["likely"] for it in questions if it["purpose"] == "audit" for image in it["images"]} == {
        None
    }
    asks = {cell for cell, decision in decisions.items() if decision == "ask"}
    assert set(true_cells(app, questions)) == asks | set(audited) != set(audited)

    values = [int(audited[cell]) for cell in zip(sample.image, sample.label, strict=True)]
    sample.assign(value=values).to_csv(tmp_path / "sample.csv", index=False)
    capsys.readouterr()
    assert main(["audit", str(tags), "--answers", str(tmp_path / "sample.csv"), "--json"]) == 0
    shown = {label["name"]: label["batch"]["audit"] for label in app.settled()["labels"]}
    assert shown == json.loads(capsys.readouterr().out)["labels"]
    assert [shown[label]["precision_verdict"] for label in ("red", "blue")] == ["accept", "check by hand"]

    final = Path(app.post("/api/final", to="table", guesses=True)["table"])
    answered = true_cells(app, questions)
    assert cells_in(final) == {cell: decision == "yes" for cell, decision in decisions.items()} | answered
    assert np.sum(read_label_file(final).manifest.origins != BY_MODEL) == len(answered)
    app.post("/api/final", to="table")
    present = {cell for cell, is_so in cells_in(final).items() if is_so and cell[1] == "blue"}
    assert present == {cell for cell, is_so in answered.items() if is_so and cell[1] == "blue"}
