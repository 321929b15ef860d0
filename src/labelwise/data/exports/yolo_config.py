"""What a YOLO data set says of itself: `data.yaml`, or a list of class names."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from labelwise.data.exports.documents import head_of
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.images import visible_entries
from labelwise.data.table.names_file import name_lines
from labelwise.data.table.text import natural_order
from labelwise.errors import LabelwiseError, listed

MAX_CONFIG_BYTES = 4 * 1024**2
_DEEPEST, _MOST_ALIASES, _MOST_VALUES = 20, 20, 70_000
_SUFFIXES = (".yaml", ".yml")
_NAMES_FILE = re.compile(r"classes\.txt|.*\.names|_darknet\.labels", re.I)

# LabelImg writes its list among the label files.
_NAMES_FOLDERS = ("", "labels", "labels/train", "train/labels", "train", "images")


class Config(NamedTuple):
    path: Path
    keys: dict[str, Any]


def is_config(path: Path) -> bool:
    is_yaml = path.suffix.lower() in _SUFFIXES
    return (
        is_yaml
        and re.search(r"""(?:^|[\r{,])\s*["']?(?:names|nc)["']?\s*:""", head_of(path), re.M) is not None
    )


def has_config(folder: Path) -> bool:
    return bool(_configs_in(folder))


def _configs_in(folder: Path) -> list[Path]:
    files = (Path(entry) for entry in visible_entries(folder) if entry.name.lower().endswith(_SUFFIXES))
    found = list(filter(is_config, files))
    return [file for file in found if file.stem == "data"] or found


def is_names_file(name: str) -> bool:
    return _NAMES_FILE.fullmatch(name) is not None


def config_near(source: Source) -> Config | None:
    """The file that was named, or the one in the folder. One split's folder has it further up."""
    if source.path.is_file():
        return _read(source, source.path.absolute())
    for folder in _folders_above(source):
        if len(found := _configs_in(folder)) > 1:
            raise LabelwiseError(f"{folder} has {listed(file.name for file in found)}. Name one of them.")
        if found:
            return _read(source, found[0])
    return None


def class_names(source: Source, config: Config | None) -> dict[str, str]:
    """Each class number's name. Empty if nothing names them, or if `data.labels` does."""
    if source.options.names_file:
        return {}
    if config and "names" in config.keys:
        source.remarks.note(f"Class names from {config.path}.")
        return _configured_names(config)
    places = (folder / inner for folder in _folders_above(source) for inner in _NAMES_FOLDERS)
    for folder in filter(Path.is_dir, places):
        for entry in visible_entries(folder):
            if is_names_file(entry.name):
                source.remarks.note(f"Class names from {entry.path}.")
                return {str(number): name for number, name in enumerate(name_lines(source.text(Path(entry))))}
    return {}


def _folders_above(source: Source) -> Iterator[Path]:
    """The folder, and the ones above for as long as it is only a part of a data set, as `images/val` is."""
    folder = source.path.absolute() if source.path.is_dir() else source.path.absolute().parent
    yield folder
    while (folder.name in ("images", "labels") or split_named(folder.name)) and folder != folder.parent:
        yield (folder := folder.parent)


def _configured_names(config: Config) -> dict[str, str]:
    names = config.keys["names"]
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    is_numbered = isinstance(names, dict) and all(map(str.isdecimal, names))
    if not (is_numbered and all(isinstance(name, str) for name in names.values())):
        raise LabelwiseError(f"{config.path}: names is not a list. Write it as names: [cat, dog].")
    if (config.keys.get("nc") or str(len(names))) != str(len(names)):
        raise LabelwiseError(f"{config.path} has {len(names):,} names, which is not its nc. Correct either.")
    return {number: names[number] for number in sorted(names, key=natural_order)}


def _read(source: Source, path: Path) -> Config:
    import yaml

    if path.stat().st_size > MAX_CONFIG_BYTES:
        limit = f"{MAX_CONFIG_BYTES // 1024**2} MiB"
        raise LabelwiseError(f"{path} is past the limit of {limit}. Keep only its folders and names.")
    text, depth, aliases = source.text(path), 0, 0
    try:
        # Deep nesting would overflow the C stack, and aliases can repeat a long text without end.
        for count, event in enumerate(yaml.parse(text, yaml.CBaseLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if event.start_mark and (depth > _DEEPEST or aliases > _MOST_ALIASES or count > _MOST_VALUES):
                raise LabelwiseError(
                    f"{path}, line {event.start_mark.line + 1}: past the limit of {_DEEPEST} levels, "
                    f"{_MOST_ALIASES} aliases or {_MOST_VALUES:,} values. Keep only its folders and names."
                )
        # This loader builds nothing but text, so a class called `no` does not become False.
        keys = yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise LabelwiseError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct it."
        ) from error
    if not isinstance(keys, dict):
        raise LabelwiseError(f"{path} is not YOLO's data.yaml, which has the keys train and names.")
    return Config(path, keys)
