"""A short name for each of a report's models, which says how it differs from the others."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from labelwise.report.settings import DATA_PATHS, FINGERPRINT, NAMES, Settings, as_typed, shown_value, varying

# Beyond so many settings, a name holds only those that it needs to be unlike the others.
_SETTINGS_NAMED = 2
_FINGERPRINT_LENGTH = 6


def short_names(models: Sequence[Settings]) -> list[str]:
    """Such as "aerial, resnet18" or "bce, recipe.ridge=3". One model goes by its backbone and loss."""
    columns = [[_data_name(model, models) for model in models]]
    columns += [[str(model.get(key)) for model in models] for key in (*NAMES[1:], "estimator")]
    words = [[column[i] for column in columns if len(set(column)) > 1] for i in range(len(models))]
    names = []
    for own, model in zip(words, models, strict=True):
        rivals = [other for theirs, other in zip(words, models, strict=True) if theirs == own]
        name = ", ".join([*own, *_other_settings(model, rivals, models)])
        names.append(name or f"{model.get('backbone.name')}, {model.get('loss.name')}")
    return names


def _data_name(model: Settings, models: Sequence[Settings]) -> str:
    """The reader's name, or where one reader has several sets, the part of the path that differs."""
    peers = [other for other in models if other.get("data.name") == model.get("data.name")]
    key = next((key for key in DATA_PATHS if len({peer.get(key) for peer in peers}) > 1), None)
    if not (key and model.get(key)):
        return str(model.get("data.name"))
    path = PurePosixPath(shown_value(key, model, peers))
    is_always_so_named = all(str(peer.get(key)).endswith(path.name) for peer in peers)
    return str(path.parent if is_always_so_named and path.parent.name else path)


def _other_settings(model: Settings, rivals: Sequence[Settings], models: Sequence[Settings]) -> Iterator[str]:
    """`rivals` would have the same name without these."""
    keys = [key for key in varying(model, models) if key != "estimator"]
    informative = [key for key in keys if key not in DATA_PATHS and model.get(key) is not None]
    for key in keys:
        alike = [rival for rival in rivals if as_typed(rival.get(key)) == as_typed(model.get(key))]
        if len(alike) < len(rivals) or key in informative[:_SETTINGS_NAMED]:
            value = shown_value(key, model, models)
            yield f"{key}={value[:_FINGERPRINT_LENGTH] if key == FINGERPRINT else value}"
        rivals = alike
