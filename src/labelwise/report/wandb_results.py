"""A finished run's figures, tables and gallery, for its wandb run."""

from typing import Any

from labelwise.config import flat
from labelwise.report.gallery import run_gallery
from labelwise.runs.folder import RunFolder


def log_results(wandb_run: Any, run: RunFolder) -> None:
    import wandb

    metrics = run.metrics()
    figures = {key: value for key, value in flat(metrics).items() if isinstance(value, int | float)}
    wandb_run.summary.update(
        {key.replace(".", "/"): figures[key] for key in figures if ".per_label." not in key}
    )
    tables = {
        "per_label": [{"label": label, **row} for label, row in metrics["val"]["per_label"].items()],
        "ood": [
            {"set": name, "score": score, **row}
            for name, scores in metrics["ood"].items()
            for score, row in scores.items()
        ],
    }
    media: dict[str, Any] = {
        name: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])
        for name, rows in tables.items()
        if rows
    }
    if (gallery := run_gallery(run)) is not None:
        media["gallery"] = wandb.Image(gallery)
    wandb_run.log(media)
