"""`labelwise convert`: any labels that we read, with a person's answers over them, as a table or as XMP."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from labelwise import claims, console
from labelwise.convert.answers import Answers
from labelwise.convert.plain_table import write_plain_table
from labelwise.convert.xmp_sidecars import Written, write_sidecars
from labelwise.data.exports.folders import export_files
from labelwise.data.label_files.answers import answer_files, read_answers
from labelwise.data.label_files.groups import with_groups
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import BY_MODEL, UNKNOWN, Manifest
from labelwise.data.matrix import Tally
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import counted
from labelwise.errors import LabelwiseError


def convert(
    source: Path,
    *,
    answers: Path | None = None,
    out: Path | None = None,
    xmp: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> tuple[str, bool]:
    """What to print, and whether every file could be written. `options` are the keys of `data=table`."""
    if out and out.suffix.lower() != ".csv":
        raise LabelwiseError(f"The table is a CSV file, so end the name {out} in .csv.")
    if not (out or options.get("blank")):  # A blank image gets no sidecar, and so stays as unclear.
        options["blank_images"] = "absent"
    with ExitStack() as claimed:
        if out and not dry_run:
            inputs = _inputs(source, answers, options)
            table = claimed.enter_context(claims.claimed_file(out, inputs, overwrite=overwrite))
        file = _read(source, options)
        manifest = _answered(file, answers) if answers else file.manifest
        lines = [_summary(manifest)]
        if out and not dry_run:
            write_plain_table(table, manifest, None if file.splits is None else file.splits.tolist())
            lines.append(f"Wrote {out}.")
    if not xmp:
        return "\n".join(lines), True
    written = write_sidecars(manifest, dry_run=dry_run, encoding=file.settled.encoding)
    for cause in written.left_alone:
        console.warn(f"Left alone: {cause}.")
    return "\n".join([*lines, *_sidecar_lines(written, dry_run)]), not written.left_alone


def _inputs(source: Path, answers: Path | None, options: dict[str, Any]) -> Iterator[Path]:
    yield from (source, *(answer_files(answers) if answers else ()))
    yield from [*export_files(source), *source.glob("part-*")] if source.is_dir() else ()
    yield from [Path(names)] if isinstance(names := options.get("labels"), str) else ()


def _read(source: Path, options: dict[str, Any]) -> LabelFile:
    (file := read_label_file(source, **options)).require_labels()
    [file] = with_groups([file])
    console.note(f"{source}: {' '.join(file.remarks.notes)}")
    for warning in file.remarks.warnings:
        console.warn(f"{source}: {warning}")
    return file


def _answered(file: LabelFile, path: Path) -> Manifest:
    given = read_answers(path)
    answers = Answers.of(given, file.manifest)
    if not answers.cells and any((each.manifest.targets != UNKNOWN).any() for each in given):
        raise LabelwiseError(
            f"No answer in {path} is about an image and a label of {file.path}. "
            "Name the answers to that batch."
        )
    console.note(f"{path}: {answers}.")
    return answers.laid_over(file.manifest)


def _summary(manifest: Manifest) -> str:
    present, absent, unknown = (int(counts.sum()) for counts in Tally.of(manifest.targets))
    text = (
        f"{counted(len(manifest), 'image')} and {counted(len(manifest.labels), 'label')}: "
        f"{present:,} present, {absent:,} absent, {unknown:,} unknown."
    )
    if manifest.origins is not None:
        text += (
            f" A model decided {((manifest.origins == BY_MODEL) & (manifest.targets != UNKNOWN)).sum():,}."
        )
    return text


def _sidecar_lines(written: Written, dry_run: bool) -> Iterator[str]:
    yield (
        f"{'Would add' if dry_run else 'Added'} {counted(written.added, 'keyword')}. Sidecars: "
        f"{written.created:,} new, {written.changed:,} changed, {written.unchanged:,} unchanged"
        + (f", {len(written.left_alone):,} left alone." if written.left_alone else ".")
    )
    if written.kept:
        kept = counted(written.kept, "keyword")
        yield f"Nothing is removed, so the pictures keep {kept} that the source calls absent."
