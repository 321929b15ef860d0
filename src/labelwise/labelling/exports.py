"""Writing the final tags, as a table or as XMP sidecars."""

import threading
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Literal

from labelwise import atomic
from labelwise.convert.plain_table import write_plain_table
from labelwise.convert.xmp_sidecars import write_sidecars
from labelwise.errors import LabelwiseError
from labelwise.labelling import reports
from labelwise.labelling.final_tags import Decisions
from labelwise.labelling.reports import Json
from labelwise.labelling.session import Session


class Exports:
    """The decisions are those of the tagger that Finish has trained, or until then a batch's."""

    def __init__(self, session: Session) -> None:
        self._session, self._writing, table = session, threading.Lock(), session.files.table
        names = (table.with_name(f"{table.stem}-tags{f'-{n}' * (n > 1)}.csv") for n in count(1))
        self._paths, self._path = (path for path in names if not path.exists()), Path()

    def offer(self) -> Json:
        """What the tags would hold, with only the accepted labels' and with the guesses too."""
        decisions, answers, images = self._decisions(), self._session.files.answers, self._session.images
        verdicts = {
            answers.name_now(it): word for it, word in zip(decisions.labels, decisions.verdicts, strict=True)
        }
        sure, guessed = (decisions.under(answers, images, with_guesses=it) for it in (False, True))
        return {
            "verdicts": {label: verdicts.get(label) for label in answers.labels},
            "sure": reports.of_final_tags(sure),
            "guessed": reports.of_final_tags(guessed),
        }

    def write(self, to: Literal["table", "xmp"], *, with_guesses: bool) -> Json:
        session = self._session
        tags = self._decisions().under(session.files.answers, session.images, with_guesses=with_guesses)
        tags = replace(tags, keyword_paths=session.files.keyword_paths)
        with self._writing:
            if to == "xmp":
                return asdict(write_sidecars(tags))
            if not self._path.name:  # No file of the user's is written over, nor one of an earlier sitting.
                self._path = next(self._paths)
            with atomic.replacing(self._path) as partial:
                write_plain_table(partial, tags)
            return {"table": str(self._path)}

    def _decisions(self) -> Decisions:
        session = self._session
        if tagger := session.finisher.tagger:
            return tagger.decisions
        if session.batch:
            return Decisions.of_batch(session.batch, session.files.answers)
        raise LabelwiseError("The final tags come from the tagger. Train it first.")
