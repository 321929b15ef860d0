"""What a command writes costs the user no file: not an input, not another command's output."""

import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pandas as pd
import pytest
from commands import TINY, Command, refusal
from PIL import Image

from labelwise import atomic
from labelwise.cli.main import main
from labelwise.inference.predictor import Predictor
from labelwise.runs.folder import RunFolder


@pytest.fixture(scope="module")
def trained(digits_run, tmp_path_factory):
    """A run on `labels.csv`, with a folder of answers and a file of names."""
    home, val = tmp_path_factory.mktemp("project"), RunFolder(digits_run).predictions("val").manifest
    (home / "images").mkdir()
    (home / "answers").mkdir()
    names = [f"images/{row:02}.png" for row in range(30)]
    for row, name in enumerate(names):
        shutil.copy(val.path(row), home / name)
    pd.DataFrame(val.targets[:30, :2], pd.Index(names, name="image"), ["a", "b"]).to_csv(home / "labels.csv")
    (home / "answers/first.csv").write_text(f"image,label,value\n{names[0]},a,{val.targets[0, 0]}\n")
    data = ["data=table", f"data.train={home}/labels.csv", f"data.answers={home}/answers"]
    assert main(["train", *data, *TINY[3:], "recipe.size=48", f"hydra.run.dir={home}/run"]) == 0
    return home


@pytest.fixture
def new(digits_run, tmp_path, monkeypatch):
    """Six images in `new/`, which `list.csv` names too."""
    monkeypatch.chdir(tmp_path)
    Path("new").mkdir()
    val = RunFolder(digits_run).predictions("val").manifest
    names = [shutil.copy(val.path(row), f"new/{row}.png") for row in range(6)]
    Path("list.csv").write_text("\n".join(["image", *names]))
    return names


def command(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def everything(*folders):
    return {path: path.is_file() and path.read_bytes() for each in folders for path in Path(each).rglob("*")}


def maps_in(folder):
    return {path.name for path in Path(folder).glob("*.png")}


def maps_for(table):
    rows = pd.read_csv(table).query("predicted")
    return {f"{Path(image).stem}.{label}.png" for image, label in zip(rows.image, rows.label, strict=True)}


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]], ids=["plain", "overwrite"])
@pytest.mark.parametrize(
    "arguments",
    [
        "predict RUN list.csv --out list.csv",
        "predict RUN list.csv --out new/../list.csv",
        "predict RUN soft.csv --out list.csv",
        "predict RUN list.csv --out soft.csv",
        "predict RUN list.csv --out hard.csv",
        "predict RUN odd.txt --out picture.json",
        "predict RUN new --out HOME/labels.csv",
        "predict RUN new --out HOME/answers/first.csv",
        "predict RUN new --out RUN/model.json",
        "predict RUN new --out RUN/history.csv",
        "predict RUN new --out out.csv --heatmaps new",
        "review RUN list.csv --out list.csv",
        "review RUN --out HOME/labels.csv",
        "review RUN new --out new/metadata.csv",
        "export RUN --out weights.onnx",
    ],
)
def test_an_output_is_never_an_input(trained, new, capsys, arguments, overwrite):
    Path("soft.csv").symlink_to("list.csv")
    Path("hard.csv").hardlink_to("list.csv")
    Path("weights.onnx").symlink_to(trained / "run/model.safetensors")
    Path("odd.txt").write_text(f"{new[0]}\n{shutil.copy(new[1], 'picture.json')}\n")
    Path("new/metadata.csv").write_text("file_name,a,b\n0.png,1,0\n1.png,0,1\n")
    before = everything(".", trained)
    words = [word.replace("RUN", "HOME/run").replace("HOME", str(trained)) for word in arguments.split()]
    message = refusal(capsys, *words, *overwrite)
    assert "is an input" in message
    assert "--overwrite" not in message
    assert everything(".", trained) == before


def test_a_shard_is_not_removed_for_the_job_that_reads_it(digits_run, new, capsys):
    sharded = ["--out", "tags.csv", "--shard-size", "6", "--overwrite"]
    command("predict", digits_run, Path("new").absolute(), *sharded)
    assert "is an input" in refusal(capsys, "predict", digits_run, "tags.csv/part-000000.csv", *sharded)


def test_a_report_spares_the_table_of_its_run(trained, tmp_path, undrawn, capsys):
    command("report", trained / "run", "--out", tmp_path)
    (table := min(tmp_path.glob("tables/*.csv"))).unlink()
    table.hardlink_to(trained / "labels.csv")
    assert "is an input" in refusal(capsys, "report", trained / "run", "--out", tmp_path, "--overwrite")


def test_the_users_own_file_in_a_run_may_be_written_again(run, new):
    for _ in range(2):
        command("predict", run, "new", "--out", run / "tags.csv", "--overwrite")


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen once, while a prediction is under way."""
    waiting, results = [], Predictor.results

    def interrupted(*arguments):
        for result in results(*arguments):
            yield result
            while waiting:
                waiting.pop()()

    monkeypatch.setattr(Predictor, "results", interrupted)
    return waiting.append


@pytest.mark.parametrize(
    "second",
    [
        "predict new --out new/../out.csv",
        "review new --out out.csv",
        "predict new --out b.csv --heatmaps maps",
    ],
)
def test_of_two_commands_with_one_output_the_second_is_refused(digits_run, new, meanwhile, capsys, second):
    (verb, *rest), messages = second.split(), []
    meanwhile(lambda: messages.append(refusal(capsys, verb, digits_run, *rest, "--overwrite")))
    command("predict", digits_run, "new", "--out", "out.csv", "--heatmaps", "maps")
    assert "Another command is writing" in messages[0]
    assert {path.name for path in Path().iterdir()} == {"new", "list.csv", "out.csv", "maps"}


def test_a_file_that_appears_meanwhile_stays(digits_run, new, meanwhile, capsys):
    meanwhile(lambda: Path("out.csv").write_text("mine"))
    assert "out.csv exists" in refusal(capsys, "predict", digits_run, "new", "--out", "out.csv")
    assert Path("out.csv").read_text() == "mine"


def test_a_rewritten_file_keeps_its_mode_and_is_never_more_open(run, new, meanwhile):
    private, modes = [Path("out.csv"), run / "metrics.json", run / "model.safetensors"], []
    private[0].touch()
    for path in private:
        path.chmod(0o600)
    meanwhile(lambda: modes.extend(path.stat().st_mode & 0o777 for path in Path().glob(".partial-*")))
    command("predict", run, "new", "--out", "out.csv", "--overwrite")
    command("evaluate", run, "estimator=trained")
    assert modes + [path.stat().st_mode & 0o777 for path in private] == [0o600] * 4


def test_a_killed_commands_scratch_file_goes_with_the_next_write(digits_run, new, tmp_path):
    arguments = ["predict", digits_run, tmp_path / "new", "--out", tmp_path / "out.csv"]
    killed = Command(*arguments, killed_at_renaming="out.csv")
    killed.finish(-signal.SIGKILL)
    host, dead = socket.gethostname(), killed.pid
    assert len(list(Path().glob(".partial-*"))) == 1
    live = [f"{host}@{os.getppid()}", f"{host}-{os.getppid()}", f"far@{dead}", f"{host}-{dead}-{dead}"]
    kept = {".partial-notes.txt", *(f".partial-{writer}-out.csv" for writer in live)}
    for name in (*kept, f".partial-{host}-{dead}-other.csv", ".partial-far@7-old.csv"):
        Path(name).touch()
    for name in (".partial-notes.txt", ".partial-far@7-old.csv"):
        os.utime(name, (time.time() - 8 * 24 * 3600,) * 2)
    command(*arguments)
    assert {path.name for path in Path().glob(".*")} == kept


def test_evaluate_spares_what_is_being_written_into_its_run(run):
    with atomic.replacing(run / "tags.csv") as partial:
        partial.write_text("rows")
        command("evaluate", run, "estimator=trained")
    assert (run / "tags.csv").read_text() == "rows"


def test_heat_maps_are_no_inputs(digits_run, new):
    Path("new/why").mkdir()
    shutil.copy(new[0], "new/why/mine.png")
    for _ in range(2):
        command("predict", digits_run, "new", "--out", "out.csv", "--heatmaps", "new/why", "--overwrite")
        assert set(pd.read_csv("out.csv").image) == {*new, "new/why/mine.png"}
    assert len(maps_in("new/why")) > 1
    command("predict", digits_run, ".", "--out", "all.csv")
    assert pd.read_csv("all.csv").image.nunique() == 7


def test_new_heat_maps_replace_all_the_earlier_ones_and_nothing_else(digits_run, trained, new):
    command("predict", digits_run, "new", "--out", "out.csv", "--heatmaps", "maps")
    mine = {"holiday.png", min(maps_in("maps"))}
    for name in mine:
        Image.new("L", (8, 8)).save(Path("maps", name))
    command("predict", trained / "run", "new", "--out", "out.csv", "--heatmaps", "maps", "--overwrite")
    assert maps_in("maps") == maps_for("out.csv") | mine


def test_a_heat_map_that_is_named_as_an_input_stays(digits_run, new, capsys):
    command("predict", digits_run, "new", "--out", "out.csv", "--heatmaps", "maps")
    again = [*Path("maps").glob("*.png"), "--out", "more.csv", "--heatmaps", "maps", "--overwrite"]
    assert "is an input" in refusal(capsys, "predict", digits_run, *again)


def test_namesakes_have_heat_maps_of_their_own(digits_run, new):
    named = {"a/1.png": "a_1", "b/1.png": "b_1", "a/2.png": "2.png", "a/2.bmp": "2.bmp", "b/c/3.png": "3"}
    for name, source in zip(named, new, strict=False):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(source).save(Path("set", name))
    command("predict", digits_run, "set", "set/a/1.png", "--out", "out.csv", "--heatmaps", "maps")
    rows = pd.read_csv("out.csv").query("predicted")
    assert rows.image.nunique() == len(named)
    assert maps_in("maps") == {f"{named[row.image[4:]]}.{row.label}.png" for row in rows.itertuples()}


def test_label_studios_addresses_begin_at_the_images_folder(digits_run, new, tmp_path, capsys):
    command("predict", digits_run, "list.csv", "--out", "tasks.json")
    addresses = [task["data"]["image"] for task in json.loads(Path("tasks.json").read_text())]
    assert addresses == [f"/data/local-files/?d={name}" for name in new]
    printed = capsys.readouterr().out
    assert f"ln -s {tmp_path / 'new'} ROOT/" in printed
    assert "Local Files source storage at ROOT/new" in printed


def test_label_studio_is_never_told_to_serve_a_home_folder(digits_run, new, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    images = ["new", shutil.copy(new[0], "loose.png")]
    assert "folder of their own" in refusal(capsys, "predict", digits_run, *images, "--out", "tasks.json")


def test_a_reports_figures_are_no_inputs(digits_run, new):
    command("report", digits_run, "--out", "new/report")
    figures = list(Path("new/report").rglob("*.png"))
    assert figures
    shutil.copy(new[0], mine := figures[0].with_name("mine.png"))
    command("predict", digits_run, "new", "--out", "out.csv")
    assert set(pd.read_csv("out.csv").image) == {*new, str(mine)}


def test_the_table_and_the_heat_maps_cannot_share_a_path(digits_run, new, capsys):
    assert "--out" in refusal(capsys, "predict", digits_run, "new", "--out", "x.csv", "--heatmaps", "x.csv")
    assert not Path("x.csv").exists()
