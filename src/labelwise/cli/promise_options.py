"""The flags by which `predict` and `export` ask for decisions."""

from argparse import ArgumentParser, BooleanOptionalAction


def add_promise(parser: ArgumentParser, what: str) -> None:
    group = parser.add_argument_group("promises", f"Either share adds the {what} decision: yes, no or ask.")
    precision = "answer yes where at least this share of those answers are right, such as 0.9"
    group.add_argument("--precision", metavar="SHARE", type=float, help=precision)
    recall = "answer no where at least this share of the present labels stay yes or ask"
    group.add_argument("--recall", metavar="SHARE", type=float, help=recall)
    each = "promise it for each label (default), or for all labels together, where one may do far worse"
    group.add_argument("--per-label", action=BooleanOptionalAction, default=True, help=each)
