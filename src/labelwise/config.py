"""The settings of a job, as typed values. `conf/config.yaml` explains each one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from labelwise.bands import chosen_bands
from labelwise.errors import LabelwiseError

Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["auto", "32-true", "bf16-mixed", "16-mixed"]
FamiliarityBasis = Literal["energy and neighbours", "neighbours", "mahalanobis"]

DINOV2, SIGLIP2 = "facebook/dinov2-", "google/siglip2-"
FALSE_ALARM_RATE = 0.001

_NEAR_OOD_SHARE = 0.25
_MEMBERS = ("constrained-", "literal[", "OwnEstimator")
_COMPLAINTS = {
    "missing": "{key} needs a value.",
    "extra_forbidden": "{key} is not a setting.",
    "bool_type": "{key}={value} must be true or false.",
    "literal_error": "{key}={value} is not known. Choose {expected}.",
    "greater_than": "{key}={value} is too small. It must be above {gt}.",
    "greater_than_equal": "{key}={value} is too small. It must be at least {ge}.",
    "less_than": "{key}={value} is too large. It must be below {lt}.",
    "less_than_equal": "{key}={value} is too large. It must be at most {le}.",
    "value_error": "{error}",
}


class Section(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    @classmethod
    def parse(cls, values: object) -> Self:
        """Check plain values, and refuse the first mistake in the words of the command line."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            # Within a union, pydantic also names the member that it tried.
            path = [key for key in map(str, first["loc"]) if not key.startswith(_MEMBERS)]
            words = {"key": ".".join(path), "value": first["input"], "reason": first["msg"]}
            complaint = _COMPLAINTS.get(first["type"], "{key}={value} cannot be used. {reason}.")
            raise LabelwiseError(complaint.format(**words, **first.get("ctx", {}))) from error

    def plain(self) -> dict[str, Any]:
        """The inverse of `parse`."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    @property
    def arguments(self) -> dict[str, Any]:
        """The further keys of a section that takes any. They go to the thing that it configures."""
        return dict(self.model_extra or {})


class Component(Section, frozen=True, extra="allow"):
    """A class or function, by its import path, and its arguments."""

    target: str = Field(alias="_target_")


class LossSettings(Component, frozen=True):
    name: str

    @property
    def needs_only_a_logit(self) -> bool:
        """The Type II loss is cross-entropy on the logit, under any link."""
        is_cross_entropy = self.target in ("labelwise.TypeIILoss", "labelwise.BCELoss")
        return is_cross_entropy or self.arguments.get("link") == "logit"


class HeadSettings(Component, frozen=True):
    name: str

    @classmethod
    def pooled(cls) -> Self:
        return cls(name="pooled", _target_="labelwise.Head")

    @classmethod
    def spatial(cls) -> Self:
        return cls(name="spatial", _target_="labelwise.SpatialHead")


class OwnEstimator(Component, frozen=True):
    """A user's estimator. A built-in one is its name alone."""

    name: str

    def __str__(self) -> str:
        return self.name


EstimatorChoice = OwnEstimator | str


def _near_ood_choice(value: object) -> float | list[str] | None:
    """`data.near_ood`, from true or false, a share, a label or a list of labels."""
    if value is None or isinstance(value, bool):
        return _NEAR_OOD_SHARE if value else None
    if isinstance(value, float) and 0 < value < 1:
        return value
    if isinstance(value, float | dict) or value == []:
        raise LabelwiseError(
            f"data.near_ood={value} cannot be used. Give true, a share of the training images between 0 "
            "and 1, or labels, as in data.near_ood=[zebra,kite]."
        )
    return [str(label) for label in (value if isinstance(value, list | tuple) else [value])]


class DataSettings(Component, frozen=True):
    name: str
    fraction: float
    missing: Literal["error", "skip"]
    bands: Annotated[list[int] | None, BeforeValidator(chosen_bands)] = None
    near_ood: Annotated[float | list[str] | None, BeforeValidator(_near_ood_choice)] = None
    describe: str | None = None
    val_is_optional: bool = Field(False, exclude=True)  # Whether a few images may all train
    near_ood_seed: int = Field(0, exclude=True)  # The job's seed, which `Settings` hands down

    @property
    def is_table(self) -> bool:
        return self.target == "labelwise.data.label_files.splits.read_table_splits"

    @property
    def is_folder(self) -> bool:
        return self.target == "labelwise.data.folder.read_folder"


class OodSettings(Section, frozen=True, extra="allow"):
    name: str
    target: str | None = Field(alias="_target_")
    gradients: bool = Field(strict=True)
    scores: dict[str, Component | None] | None


class BackboneSettings(Section, frozen=True, extra="allow"):
    name: str = ""
    model: str
    weights: str  # pretrained, random, or a path
    module: str | None = None
    size: PositiveInt | None = None  # What recipe.size=auto takes

    @property
    def reads_words(self) -> bool:
        """Random weights and a lone file have no text encoder."""
        is_whole = self.weights == "pretrained" or (self.weights != "random" and Path(self.weights).is_dir())
        return self.model.startswith(SIGLIP2) and is_whole


class TrainerSettings(Section, frozen=True, extra="allow"):
    """Its `arguments` are Lightning's."""

    max_epochs: PositiveInt
    accelerator: Literal["auto", "cuda", "gpu", "mps", "cpu"] = "auto"
    devices: PositiveInt | Literal["auto"] = 1
    num_nodes: PositiveInt = 1
    precision: Precision = "auto"
    workers: Count | Literal["auto"] = "auto"
    checkpoint_seconds: Count = 120


class LoggerSettings(Section, frozen=True, extra="allow"):
    name: str  # Any but tensorboard and wandb logs as csv does
    target: str | None = Field(None, alias="_target_")
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    offline: bool = False


class Augmentation(Section, frozen=True):
    crop_area: Share
    flip: Share
    rotation: Annotated[float, Field(ge=0, le=180)]
    brightness: Share
    greyscale: Share
    trivial: bool


class Recipe(Section, frozen=True):
    name: str
    frozen: bool
    size: PositiveInt | Literal["auto"]
    resize: PositiveInt | None
    five_crop: bool
    mean: tuple[float, float, float] | None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None
    augment: Augmentation
    hidden: Count
    head_start: Literal["random", "prior", "probe"]
    batch_size: PositiveInt
    reduction: Literal["mean", "sum"]
    optimizer: Literal["sgd", "adamw"]
    backbone_lr: Amount
    head_lr: Amount
    head_bias_lr: Amount | None
    momentum: BelowOne
    weight_decay: Amount
    ridge: Amount | Literal["auto"]
    schedule: Literal["constant", "cosine", "periodic"]
    period: PositiveInt
    warmup: Amount
    freeze_batch_norm_after: Count | None
    shortest_epoch: Count
    tuning: dict[Literal["ridge", "head_lr"], Annotated[list[Amount], Field(min_length=1)]] | None
    equal_steps: bool
    names: bool | None = None

    @model_validator(mode="after")
    def _require_consistent(self) -> Self:
        if self.resize is not None and self.size != "auto" and self.resize < self.size:
            raise ValueError(f"recipe.resize={self.resize} must be at least recipe.size={self.size}.")
        if self.hidden and (self.frozen or self.head_start == "probe"):
            raise ValueError("A probe is linear: recipe.hidden needs frozen=false and another head_start.")
        if self.ridge == "auto" and not self.frozen:
            raise ValueError("recipe.ridge=auto needs recipe.frozen=true. To fine-tune, give a number.")
        return self


class EvaluationSettings(Section, frozen=True):
    """The part that turns a trained network into a run's results."""

    seed: Annotated[int, Field(ge=0, lt=2**32)]
    estimator: EstimatorChoice
    false_alarm_rate: BelowOne
    ood: OodSettings

    @property
    def familiarity_basis(self) -> FamiliarityBasis:
        return "energy and neighbours"


class Settings(EvaluationSettings, frozen=True, extra="allow"):
    overwrite: bool = Field(strict=True)
    promise_folds: Annotated[int, Field(ge=0, le=20)] = 0
    experiment_name: str | None
    study: Component | None
    recipe: Recipe
    data: DataSettings
    backbone: BackboneSettings
    head: HeadSettings
    loss: LossSettings
    trainer: TrainerSettings
    callbacks: dict[str, Component | None] = Field(default_factory=dict)
    logger: LoggerSettings  # Required and last, so that a file that was cut off never parses

    @property
    def learns_from_names(self) -> bool:
        """Whether the labels' names are the head's prior."""
        is_spatial = self.recipe.frozen and self.head.target == HeadSettings.spatial().target
        is_possible = self.backbone.reads_words and is_spatial and self.loss.needs_only_a_logit
        return is_possible and self.recipe.names is not False

    @property
    def needs_validation(self) -> bool:
        is_watched = any("monitor" in each.arguments for each in self.callbacks.values() if each)
        return bool(is_watched or self.ood.name != "none" or self.data.near_ood)

    @property
    def familiarity_basis(self) -> FamiliarityBasis:
        """The one that flags the most strange images with such a backbone, in docs/results.md."""
        if not self.recipe.frozen or self.backbone.model.startswith(SIGLIP2):
            return "energy and neighbours"
        return "mahalanobis" if self.backbone.model.startswith(DINOV2) else "neighbours"

    @property
    def data_to_read(self) -> DataSettings:
        """The names can do without validation images, unless something else needs them."""
        return self.data.changed(val_is_optional=self.learns_from_names and not self.needs_validation)

    @field_validator("promise_folds")
    @classmethod
    def _require_several(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("promise_folds=1 leaves no image out. Give 2 or more, or 0 for none.")
        return folds

    @field_validator("data")
    @classmethod
    def _hand_down_seed(cls, data: DataSettings, info: ValidationInfo) -> DataSettings:
        return data.changed(near_ood_seed=info.data.get("seed", 0)) if data.near_ood else data


def flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values under dotted keys."""
    result: dict[str, Any] = {}
    for key, value in values.items():
        result |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return result
