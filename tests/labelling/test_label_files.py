"""The journal and the table: released formats, the history, and edits while the app is stopped."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from label_app import cells_in, draw_pictures

from labelwise.data.label_files.reading import read_label_file
from labelwise.labelling import answer_files
from labelwise.labelling.journal import Entry, journal_of

NAMES = [f"pictures/{row:03}.png" for row in range(6)]


@pytest.fixture(autouse=True)
def pictures(tmp_path):
    draw_pictures(tmp_path / "pictures", len(NAMES))


@contextmanager
def opened(table):
    with answer_files.opened(table, table.parent / "pictures", {}) as files:
        yield files
        files.keep_table()


def step(label, marks):
    """`marks` has a y, an n, a ? or a blank for each image."""
    values = {"y": "yes", "n": "no", "?": "unsure"}
    answers = [(name, label, values[mark]) for name, mark in zip(NAMES, marks, strict=False) if mark != " "]
    return Entry(answers=answers, splits={name: "train" for name, _, _ in answers}, chosen=True)


def columns(table):
    """Each label's cells as text, with a blank for an image that has no row."""
    cells = pd.read_csv(table, dtype=str, index_col="image").drop(columns=["split", "chosen_by_model"])
    return {label: "".join(column.reindex(NAMES, fill_value=" ")).rstrip() for label, column in cells.items()}


@pytest.fixture
def answered(table):
    with opened(table) as files:
        for each in (
            Entry(added=["cat", "dog"]),
            step("cat", "ynyn"),
            step("dog", "nny"),
            step("cat", "    yn"),
        ):
            files.record(each)
    assert columns(table) == {"cat": "101010", "dog": "001???"}
    return pd.read_csv(table, dtype=str)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_journal_opens_and_goes_on_in_the_new_format(table, version):
    released = Path(__file__).with_name(f"version-{version}.journal").read_text().splitlines()
    shutil.copy(Path(__file__).with_name(f"version-{version}.journal"), journal_of(table))
    cells = {(NAMES[0], "red"): True, (NAMES[0], "blue"): False, (NAMES[1], "blue"): True}
    with opened(table):
        pass
    assert cells_in(table) == cells
    assert read_label_file(table).manifest.measurable().tolist() == [False, True]  # Only val was drawn.
    header, *lines = journal_of(table).read_text().splitlines()
    assert (json.loads(header)["format"], lines[: len(released) - 1]) == (3, released[1:])

    with opened(table) as files:
        files.record(Entry(undone=files.history.to_undo))
    assert cells_in(table) == cells | {(NAMES[0], "green"): True}


def changed(table, row, label, cell):
    table.loc[row, label] = cell
    return table


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda it: changed(it, 0, "cat", "?"), {"cat": "?01010", "dog": "001???"}),
        (lambda it: changed(it, 4, "cat", ""), {"cat": "1010?0", "dog": "001???"}),
        (lambda it: changed(it, 5, "cat", "1"), {"cat": "101011", "dog": "001???"}),
        (lambda it: it.drop(index=2), {"cat": "10 010", "dog": "00 ???"}),
        (lambda it: it.drop(index=5), {"cat": "10101", "dog": "001??"}),
        (lambda it: it.rename(columns={"dog": "weight"}), {"cat": "101010", "weight": "001???"}),
        (lambda it: it.rename(columns={"cat": "Cat"}), {"Cat": "101010", "dog": "001???"}),
        (
            lambda it: changed(it, 0, "cat", "0").rename(columns={"cat": "puss"}),
            {"puss": "001010", "dog": "001???"},
        ),
        (lambda it: it.drop(columns="dog"), {"cat": "101010"}),
        (lambda it: it.assign(fox=list("1????0")), {"cat": "101010", "dog": "001???", "fox": "1????0"}),
        (lambda it: it[::-1], {"cat": "101010", "dog": "001???"}),
    ],
)
def test_an_edit_stands_and_can_be_undone(table, answered, edit, expected):
    edit(answered).to_csv(table, index=False)
    for _ in range(2):
        with opened(table) as files:
            assert not files.history.disputed
        assert columns(table) == expected
    with opened(table) as files:
        if files.history.steps[-1].outside:
            files.record(Entry(undone=len(files.history.steps) - 1))
    assert columns(table) == {"cat": "101010", "dog": "001???"}


@pytest.mark.parametrize(
    ("word", "expected"),
    [("undone", {"cat": "001010", "dog": "011???"}), ("redone", {"cat": "101010", "dog": "011???"})],
)
def test_what_an_old_copy_lacks_waits_for_the_users_word(table, answered, word, expected):
    with opened(table) as files:
        files.record(step("cat", "n"))
    changed(answered, 1, "dog", "1").to_csv(table, index=False)
    for _ in range(2):
        with opened(table) as files:
            (number,) = files.history.disputed
        assert columns(table) == {"cat": "001010", "dog": "011???"}
    with opened(table) as files:
        files.record(Entry(**{word: number}))
        assert not files.history.disputed
    assert columns(table) == expected


def test_an_emptied_table_loses_nothing_unasked(table, answered):
    answered[:1].assign(cat="?", dog="?").to_csv(table, index=False)
    with opened(table) as files:
        assert files.history.disputed
    assert columns(table) == {"cat": "101010", "dog": "001???"}


def test_a_merged_label_is_present_if_either_is_and_absent_if_both_are(table):
    with opened(table) as files:
        for each in (step("bike", "yynn?n"), step("bicycle", "n n n?"), Entry(renamed={"bike": "bicycle"})):
            files.record(each)
        assert files.answers.cells[:, 0].tolist() == [1, 1, 0, -1, -2, -2]
        assert (files.history.can_turn(1), files.answers.labels) == (True, ("bicycle",))
        files.record(Entry(undone=2))
    assert columns(table) == {"bike": "1100?0", "bicycle": "0?0?0?"}
