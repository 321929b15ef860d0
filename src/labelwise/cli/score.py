"""`labelwise score LABELS SCORES`."""

import argparse
from pathlib import Path

from labelwise.atomic import to_json
from labelwise.cli.table_options import READING_KEYS, add_table_options, table_options
from labelwise.errors import listed


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a label table, or a tool's export")
    parser.add_argument(
        "scores",
        type=Path,
        metavar="SCORES",
        help="probabilities or logits: a column a label, or what predict writes",
    )
    add_table_options(parser, READING_KEYS)
    parser.add_argument("--json", action="store_true", help="print JSON, with each label's figures too")
    given = parser.parse_intermixed_args(arguments)
    options = table_options(given.options, READING_KEYS)

    from labelwise.metrics.precision_recall import FIGURES
    from labelwise.workflows.score import score

    metrics = score(given.labels, given.scores, **options)
    if given.json:
        print(to_json(metrics))
        return 0
    print(f"per-image AP  {metrics['image_ap']:.4f}")
    print(f"mAP           {metrics['map']:.4f}")
    print(f"micro AP      {metrics['micro_ap']:.4f}")
    print(f"images        {metrics['images']:,}")
    print(f"labels        {len(metrics['per_label']):,}")
    if metrics["threshold"] is not None or metrics["by_decision"]:
        print(
            "of yes      " if metrics["by_decision"] else "at 0.5      ",
            *(f"{name.upper():>7}" for name in FIGURES),
        )
        for title, suffix in {"all labels": "", "top 3": "_top3"}.items():
            print(f"{title:12}", *(f"{metrics[name + suffix]:7.4f}" for name in FIGURES))
    if count := metrics["images_without_positive"]:
        print(f"Not in per-image AP, having no label: {count:,} of the images.")
    if names := metrics["labels_without_positive"]:
        print(f"Not in mAP, being in no image: {listed(names)}.")
    for what, names in metrics["left_out"].items():
        if names:
            print(f"Left out, {what.replace('_', ' ')}: {len(names):,}.")
    return 0
