"""`data.KEY=VALUE` as training takes it, for the verbs that read a table without starting Hydra."""

import argparse
from collections.abc import Sequence

from labelwise.errors import LabelwiseError, did_you_mean

READING_KEYS = ("blank", "uncertain", "disagree", "labels", "ignore", "image", "separator", "encoding")
_LISTS = ("labels", "ignore", "image", "bands")


def add_table_options(parser: argparse.ArgumentParser, keys: Sequence[str]) -> None:
    parser.add_argument(
        "options", nargs="*", metavar="data.KEY=VALUE", help=f"as in training: {', '.join(keys)}"
    )


def table_options(words: list[str], keys: Sequence[str]) -> dict[str, str | list[str]]:
    from labelwise.data.table.lists import bracketed_names

    options: dict[str, str | list[str]] = {}
    for word in words:
        name, equals, value = word.partition("=")
        key = name.removeprefix("data.")
        if not equals or key not in keys:
            choices = [f"data.{key}" for key in keys]
            raise LabelwiseError(
                f"{word} is not an option here.{did_you_mean(name, choices)} "
                f"Options are written KEY=VALUE, and the keys are {', '.join(choices)}."
            )
        if key in _LISTS and value.startswith("[") and value.endswith("]"):
            options[key] = bracketed_names(value)
        elif value != "null":
            options[key] = value[1:-1] if len(value) > 1 and value[0] == value[-1] in "'\"" else value
    return options
