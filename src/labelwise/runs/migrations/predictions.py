"""Predictions: version 2 added the digests, and 3 the groups, sketches, `probability` and `is_ood`.

Version 4 added `origins` and `keyword_paths`, which are left out where a manifest has none.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from labelwise.config import DataSettings
from labelwise.data.copies import originals
from labelwise.data.label_files.groups import with_groups as with_named_groups
from labelwise.data.label_files.splits import Tables
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError
from labelwise.model.assessment import Assessment
from labelwise.runs.migrations.tables import EARLIER_READING

# How those releases noted groups that only the table knows.
_SIGNS_OF_GROUPS = ("Ids repeat in the column", "a shared row")


def with_groups(stored: Assessment, data: DataSettings, record: dict[str, Any]) -> Assessment:
    """Predictions before version 3 hold no groups. They get none if those are in a table that is gone."""
    try:
        groups = _groups_of(stored.manifest, data, any(sign in str(record) for sign in _SIGNS_OF_GROUPS))
    except LabelwiseError:
        return stored
    digests = [] if stored.digests is None else stored.digests.astype(str).tolist()
    numbers = joined(groups, digests, originals(stored.images.tolist()))
    return replace(stored, manifest=replace(stored.manifest, groups=np.array(groups))).with_columns(
        group_numbers=numbers
    )


def _groups_of(images: Manifest, data: DataSettings, needs_table: bool) -> list[str]:
    if data.is_table:
        with suppress(LabelwiseError, KeyError):  # The table is gone, or lacks some of the images.
            tables = [table.manifest for table in Tables.read(**data.arguments | EARLIER_READING).all()]
            group_of = {
                path: name for it in tables for path, name in zip(it.paths(), it.group_names(), strict=True)
            }
            return [group_of[path] for path in images.paths()]
    if needs_table and not data.arguments.get("group"):
        raise LabelwiseError("The table that names the groups is gone.")
    options = Options.of(group=data.arguments.get("group"))
    paths_alone = LabelFile(path=images.root, manifest=images, settled=options, remarks=Remarks())
    return with_named_groups([paths_alone])[0].manifest.group_names()
