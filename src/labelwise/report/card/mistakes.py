"""Each label's surest mistakes, as pictures."""

import io
from pathlib import Path

import numpy as np

from labelwise import console
from labelwise.data.images import BrokenImageError, Decoding, open_image
from labelwise.data.table.messages import counted
from labelwise.drawing.captions import file_captions
from labelwise.report.card.subject import Subject
from labelwise.report.gallery import images_gone
from labelwise.report.section import Album, Number, Picture, Row, Section, Share, Table
from labelwise.runs.replaced_images import replaced_rows

WRONG, MISSED = "Tagged, but not in your labels", "In your labels, but not tagged"

_EACH_KIND = 3
MOST_PICTURES = 600  # At about 7 kB each
_SIDE = 224

# Rows of the validation split, by label and kind.
Mistakes = dict[int, dict[str, list[int]]]


def section(subject: Subject) -> Section:
    title, val, masks = "What does it get wrong?", subject.val, subject.tagging
    if not (every := _worst(subject)):
        return Section(title, answer="Nothing: it agrees with your labels on every validation image.")
    shown, rows = _within_budget(every)
    decoding = subject.run.folder.decoding()
    made, replaced = console.progress(rows, "Making thumbnails"), set(replaced_rows(val, rows))
    thumbnails = {
        row: None if row in replaced else _thumbnail(val.manifest.path(row), decoding) for row in made
    }

    names = file_captions(val.images.tolist())

    def picture(row: int, k: int) -> Picture:
        return Picture(names[row], f"{Share(float(val.probability[row, k]))} likely", thumbnails.get(row))

    wrong, missed = (masks.tagged & ~masks.present).sum(0), (masks.present & ~masks.tagged).sum(0)
    albums = [
        Album(
            val.labels[k],
            f"{wrong[k]:,} wrong, {missed[k]:,} missed",
            {kind: [picture(row, k) for row in its_rows] for kind, its_rows in kinds.items()},
        )
        for k, kinds in shown.items()
    ]
    answer = (
        f"With nobody checking, it gives {counted(wrong.sum(), 'wrong tag')} and misses {missed.sum():,}, on "
        f"{counted(len(val), 'validation image')}."
    )
    paragraphs = [
        "These are each label's surest mistakes, weakest label first, with predict's column probability. "
        "Each label has its own threshold, so a tag may be given below 50 %, or withheld above it. Where "
        "the model is right and your label is wrong, correct your table. labelwise review finds the "
        "plainest cases."
    ]
    if shown != every:
        paragraphs.append(f"To keep the file small, {len(rows):,} images have a picture.")
    if not any(thumbnails.values()):
        paragraphs.append(images_gone(subject.run.folder, val))
    elif lost := sum(thumbnail is None for thumbnail in thumbnails.values()):
        paragraphs.append(
            f"{lost:,} of these images can no longer be read or were replaced, and are only named."
        )
    return Section(title, answer=answer, paragraphs=paragraphs, albums=albums, files=[_table(subject, every)])


def _worst(subject: Subject) -> Mistakes:
    found, masks = {}, subject.tagging
    for k in subject.worst_first:
        rising = np.argsort(subject.val.logits[:, k], kind="stable")
        rising = rising[(masks.tagged[:, k] != masks.present[:, k])[rising]]
        kinds = {WRONG: rising[masks.tagged[rising, k]][::-1], MISSED: rising[masks.present[rising, k]]}
        if len(rising):
            found[k] = {kind: rows[:_EACH_KIND].tolist() for kind, rows in kinds.items() if len(rows)}
    return found


def _within_budget(every: Mistakes) -> tuple[Mistakes, list[int]]:
    """Fewer for each label until the pictures fit, and the rows that get one: those of the weakest labels."""
    for count in range(_EACH_KIND, 0, -1):
        shown = {k: {kind: rows[:count] for kind, rows in kinds.items()} for k, kinds in every.items()}
        distinct = list(
            dict.fromkeys(row for kinds in shown.values() for rows in kinds.values() for row in rows)
        )
        if len(distinct) <= MOST_PICTURES:
            break
    return shown, distinct[:MOST_PICTURES]


def _thumbnail(path: Path, decoding: Decoding) -> bytes | None:
    try:
        image = open_image(path, _SIDE, decoding)
    except BrokenImageError:
        return None
    image.thumbnail((_SIDE, _SIDE))
    encoded = io.BytesIO()
    # A photo's EXIF may say where it was taken, and a report is made to be sent on.
    image.save(
        encoded, "WEBP", quality=55, method=2, lossless=max(image.size) <= 64, exif=b"", icc_profile=b""
    )
    return encoded.getvalue()


def _table(subject: Subject, mistakes: Mistakes) -> Table:
    rows: list[Row] = [
        {
            "Label": subject.val.labels[k],
            "Image": str(subject.val.images[row]),
            "Mistake": "wrong" if kind == WRONG else "missed",
            "Probability": Number(float(subject.val.probability[row, k])),
        }
        for k, kinds in mistakes.items()
        for kind, its_rows in kinds.items()
        for row in its_rows
    ]
    return Table(f"mistakes{subject.suffix}", "Each label's surest mistakes on the validation images.", rows)
