"""`labelwise label` over HTTP: that nothing is lost, and that nobody else gets in."""

import re
import resource
import signal
from pathlib import Path

import pandas as pd
import pytest
from commands import REPOSITORY, refusal
from label_app import COLOURS, SMALL, App, cells_in, command, true_cells

from labelwise.labelling.asking import GRID
from labelwise.labelling.routes import MOST_REQUEST_BYTES


def test_saved_answers_outlive_a_kill_and_a_second_server_is_refused(app, table, truth):
    assert "Another `labelwise label` is at work" in command(table).finish(2)
    questions = [app.answer() for _ in range(5)]
    app.command.kill()
    app.command.finish(-signal.SIGKILL)
    with Path(f"{table}.journal").open("a") as journal:
        journal.write('{"answers":[["pictures/0')  # As if it had died within the next answer

    again = App(table, truth)
    assert again.token != app.token
    assert [it["id"] for it in again.post("/api/undo")["question"]["images"]] == [
        it["id"] for it in questions.pop()["images"]
    ]
    questions.append(again.answer())
    again.stop()
    assert cells_in(table) == true_cells(app, questions)


def test_on_a_full_disk_an_answer_is_refused_and_can_be_given_again(app, table):
    questions = [app.answer() for _ in range(3)]
    app.command.wait_until(lambda: table.exists() and len(cells_in(table)) == 3 * GRID)
    room = Path(f"{table}.journal").stat().st_size + 20
    resource.prlimit(app.command.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    refused = app.answer(status=507)
    assert app.get("/api/state")["answers"] == 3 * GRID

    resource.prlimit(app.command.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert app.answer()["images"] == refused["images"]
    app.stop()
    assert cells_in(table) == true_cells(app, [*questions, refused])


def test_an_edit_from_outside_is_kept_beside_the_answers_that_the_editor_never_saw(app, table):
    questions = [app.answer() for _ in range(4)]
    app.command.wait_until(lambda: table.exists() and len(cells_in(table)) == 4 * GRID)
    in_editor = pd.read_csv(table, dtype=str)
    row = in_editor.index[in_editor.red != "?"][0]
    questions += [app.answer() for _ in range(2)]
    app.command.wait_until(lambda: len(cells_in(table)) == 6 * GRID)
    in_editor.loc[row, "red"] = str(1 - int(in_editor.red[row]))
    in_editor.to_csv(table.with_name("saving"), index=False)
    table.with_name("saving").replace(table)

    expected = true_cells(app, questions) | {(in_editor.image[row], "red"): in_editor.red[row] == "1"}
    app.command.wait_until(lambda: cells_in(table) == expected)
    table.write_text('image,red\n"torn')
    assert "It is left as it is" in app.state_once(lambda state: state["problems"])["problems"][0]
    expected |= true_cells(app, [app.answer()])
    assert table.read_text() == 'image,red\n"torn'
    table.unlink()
    app.command.wait_until(lambda: table.exists() and cells_in(table) == expected)


def test_a_table_in_another_format_is_only_read(tmp_path, truth):
    given, names = tmp_path / "old.xlsx", list(truth)[:60]
    lists = ["|".join(colour for colour in COLOURS if truth[name][colour]) for name in names]
    pd.DataFrame({"file": names, "tags": lists}).to_excel(given, index=False)
    before = given.read_bytes()
    (tmp_path / "pictures/159.png").write_bytes(b"no picture")

    app = App(given, truth)
    assert app.settled()["unreadable"] == 1
    questions = app.answer_until_done(only="all")
    assert (questions[0]["kind"], app.stop().count("Leaving out the image 'pictures/159.png'")) == ("grid", 1)
    blank = {name for name, tags in zip(names, lists, strict=True) if not tags}
    assert {name for name, _ in true_cells(app, questions)} & set(names) == blank
    assert given.read_bytes() == before
    whole = {(name, colour): truth[name][colour] for name in list(truth)[:159] for colour in COLOURS}
    assert cells_in(tmp_path / "old-labelled.csv") == whole


def test_only_its_own_page_with_the_token_gets_in(app):
    def status(path="/api/state", method="GET", **how):
        return app.http.request(method, app.origin + path, **how).status_code

    assert app.origin.startswith("http://127.0.0.1:")
    port = f"{int(app.origin.rpartition(':')[2]):04X}"
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert {it[1] for it in sockets if it[1].endswith(f":{port}")} == {f"0100007F:{port}"}

    assert status() == status("/") == status("/images/0") == status(headers={"Origin": app.origin}) == 200
    routes = re.findall(
        r"`(GET|POST) (/[\w/.]*)", (REPOSITORY / "docs/app.md").read_text().replace("ID", "0")
    )
    assert len(routes) > 20
    for method, path in [*routes, ("GET", "/"), ("GET", "/page/main.js")]:
        assert status(path, "OPTIONS") == 405  # So there is such a route
        assert (
            status(path, method, params={"token": None}) == status(path, method, params={"token": "é"}) == 403
        )
        assert status(path, method, headers={"Host": "other.example"}) == 403
        assert status(path, method, headers={"Origin": "http://other.example"}) == 403
    assert status("/page/..%2Froutes.py") == status("/api/images", params={"ids": "160"}) == 404
    for query in ({"state": "maybe"}, {"label": "pink"}, {"like": -1}, {"like": 160}, {"words": "a dog"}):
        assert status("/api/gallery", params=query) == 400
    assert (
        status("/images/160")
        == status("/images/pictures/000.png")
        == status("/images/..%2Flabels.csv")
        == 404
    )
    assert status("/api/labels", "POST", data=b" " * (MOST_REQUEST_BYTES + 1)) == 413

    for answer in ({"image": -1}, {"image": "pictures/000.png"}, {"label": "pink"}, {"value": "maybe"}):
        app.post("/api/answers", 400, answers=[{"image": 0, "label": "red", "value": "yes"} | answer])
    assert "a label already" in app.post("/api/labels", 400, names=["RED"])["error"]
    assert "nothing to learn from" in app.post("/api/finish", 400)["error"]
    assert app.get("/api/state")["answers"] == 0


@pytest.mark.parametrize(
    ("images", "name", "more", "cause"),
    [
        ("nowhere", "labels.csv", [], "is not a folder"),
        ("pictures", "labels.xlsx", [], "ends in .csv"),
        ("pictures", "labels.csv", ["data.train=other.csv"], "Name the table with --table"),
        ("pictures", "labels.csv", ["--tags", "nowhere.csv"], "nowhere.csv does not exist"),
        ("pictures", "labels.csv", ["--port", "70000"], "no such port"),
    ],
)
def test_a_mistaken_command_is_refused(tmp_path, truth, capsys, images, name, more, cause):
    assert cause in refusal(capsys, "label", tmp_path / images, "--table", tmp_path / name, *SMALL, *more)
