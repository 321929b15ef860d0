"""`labelwise label`: answer questions in a browser, and end with a table, a tagger and the final tags."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelwise import atomic, console
from labelwise.config import Settings
from labelwise.data.names import typed_names
from labelwise.evaluation.results import check_evaluation
from labelwise.labelling import answer_files
from labelwise.labelling.batch import Batch
from labelwise.labelling.finishing import Tagger
from labelwise.labelling.judge import LEVEL
from labelwise.labelling.label_changes import beginning_with
from labelwise.labelling.run_folders import RunFolders
from labelwise.labelling.server import Server, listen
from labelwise.labelling.session import Session
from labelwise.review.download import record_writer
from labelwise.runs.folder import RunFolder
from labelwise.runtime.signals import Stopped, handling
from labelwise.training.fit import check_training
from labelwise.workflows.train import train


@dataclass(frozen=True)
class Job:
    """What Finish trains."""

    settings: Settings
    words: list[str]  # That the settings were composed from
    folders: RunFolders


def label(
    images: Path,
    table: Path,
    job: Job,
    announce: Callable[[str], None],
    *,
    reading: dict[str, Any],
    port: int = 0,
    labels: str | None = None,
    tags: Path | None = None,
) -> Tagger | None:
    """Until the page closes the app, or Ctrl-C. Returns the tagger, if Finish trained one."""
    check_training(job.settings)
    check_evaluation(job.settings)
    job.folders.require_free(job.settings)
    words = typed_names(labels) if labels else {}

    with answer_files.opened(table, images, reading) as files, listen(port) as listener:
        batch = Batch(tags, files.folder, list(files.answers.rows), LEVEL) if tags else None
        words = {name: name for name in (batch.labels if batch else ())} | words
        if not (first := beginning_with(files.answers, words)).is_empty:
            files.record(first)
        session = Session(files, job.settings, batch)
        server = Server(session, listener)
        kept = f"; {files.source} is only read" if files.source else ""
        console.note(f"Images: {len(session.images):,}. The answers go to {files.table}{kept}.")
        if run := job.folders.interrupted:
            console.note(f"The training in {run} was interrupted, and goes on.")
            session.finisher.begin(files.revision)
        try:
            with handling({signal.SIGTERM: signal.default_int_handler}), server.running():
                console.note("Open this address in a browser. Ctrl-C stops, and the same command goes on.")
                announce(server.address)
                session.finisher.serve(lambda: _trained(job, session), session.standing_still)
        except (KeyboardInterrupt, Stopped):
            console.note("Stopped. Every answer is saved, and the same command goes on from here.")
        files.keep_table()
    return session.finisher.tagger


def _trained(job: Job, session: Session) -> RunFolder:
    """The journal remembers data.group and the labels' words, which the command may not repeat."""
    files, data = session.files, {"group": session.files.group}
    if session.names.are_read:
        data["describe"] = _words_file(files.table, session.names.described(files.answers))
    run, settings = job.folders.for_job(job.settings.changed(data=job.settings.data.changed(**data)))
    remembered = [f"data.{key}={value}" for key, value in data.items() if value]
    train(settings, run, [*job.words, *remembered, f"hydra.run.dir={run}"])
    return run


def _words_file(table: Path, words: dict[str, str]) -> str | None:
    if not words:
        return None
    path, record = table.with_name(f"{table.name}.words.csv"), record_writer(",", "\n")
    atomic.write_text(path, "".join(map(record, [("label", "words"), *words.items()])))
    return str(path)
