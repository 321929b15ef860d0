"""`labelwise label`: answer questions in a browser, and end with a table and a tagger."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labelwise import console
from labelwise.config import Settings
from labelwise.errors import LabelwiseError
from labelwise.evaluation.results import check_evaluation
from labelwise.labelling import answer_files
from labelwise.labelling.images import Images
from labelwise.labelling.server import Server, listen
from labelwise.labelling.session import Json, Session
from labelwise.runs.folder import RunFolder
from labelwise.runtime.signals import Stopped, handling
from labelwise.training.fit import check_training
from labelwise.workflows.train import train


def label(
    images: Path,
    table: Path,
    reading: dict[str, Any],
    port: int,
    job: tuple[Settings, RunFolder, list[str]],
    announce: Callable[[str], None],
) -> bool:
    """Whether it ended with the `job`, the arguments of `train`, and not with Ctrl-C."""
    settings, run, words = job
    check_training(settings)
    check_evaluation(settings)
    if run.exists and not settings.overwrite:
        raise LabelwiseError(f"{run} holds a run. Choose another hydra.run.dir, or add overwrite=true.")

    with answer_files.opened(table, images, reading) as answers, listen(port) as listener:

        def finish() -> Json:
            # The journal remembers data.group, where this command may not repeat it.
            grouped = [f"data.group={answers.group}"] if answers.group else []
            train(settings.changed(data=settings.data.changed(group=answers.group)), run, words + grouped)
            val = run.metrics()["val"]
            return {
                "run": str(run.path),
                "table": str(answers.table),
                "map": val["map"],
                "images": val["images"],
            }

        pool = Images(answers.table.parent, list(answers.answers.rows), settings)
        server = Server(Session(answers, pool), listener)
        kept = f"; {answers.source} is only read" if answers.source else ""
        console.note(f"Images: {len(pool):,}. The answers go to {answers.table}{kept}.")
        try:
            with handling({signal.SIGTERM: signal.default_int_handler}), server.running():
                console.note("Open this address in a browser. Ctrl-C stops, and the same command goes on.")
                announce(server.address)
                server.until_finished(finish)
        except (KeyboardInterrupt, Stopped):
            answers.keep_table()
            console.note("Stopped. Every answer is saved, and the same command goes on from here.")
            return False
    return True
