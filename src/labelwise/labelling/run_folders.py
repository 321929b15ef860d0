"""Which folder Finish trains into. An unfinished run goes on, and a finished one is kept."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from labelwise.config import Settings
from labelwise.errors import LabelwiseError
from labelwise.runs import ownership
from labelwise.runs.folder import RunFolder


@dataclass
class RunFolders:
    table: Path
    given: RunFolder | None  # By hydra.run.dir. Otherwise they are TABLE-run, TABLE-run-2 and so on.

    @property
    def interrupted(self) -> RunFolder | None:
        return next(filter(self._is_unfinished, self._taken()), None)

    def require_free(self, settings: Settings) -> None:
        if self.given and self.given.exists and not (settings.overwrite or self.interrupted):
            raise LabelwiseError(
                f"{self.given} holds a run. Choose another hydra.run.dir, or add overwrite=true."
            )

    def for_job(self, settings: Settings) -> tuple[RunFolder, Settings]:
        """With `overwrite`, a run of the same answers still resumes, and any other begins anew."""
        if own := self.interrupted or self.given:
            return own, settings.changed(overwrite=True)
        taken = self._taken()
        with suppress(LabelwiseError):
            if taken and ownership.sources_and_status(taken[-1], settings)[1] == "finished":
                return taken[-1], settings
        return self._numbered(len(taken) + 1), settings

    def _taken(self) -> list[RunFolder]:
        if self.given:
            return [self.given]
        free = next(number for number in count(1) if not self._numbered(number).path.exists())
        return [self._numbered(number) for number in range(1, free)]

    def _numbered(self, number: int) -> RunFolder:
        return RunFolder(self.table.with_name(f"{self.table.stem}-run{f'-{number}' * (number > 1)}"))

    def _is_unfinished(self, run: RunFolder) -> bool:
        with suppress(LabelwiseError):
            is_ours = run.exists and run.config()["data"].get("train") == str(self.table)
            return is_ours and run.status == "running"
        return False
