"""`labelwise.fit`: Betas, calibration and familiarity for a model that was trained elsewhere."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from torch.nn.functional import linear

from labelwise import console
from labelwise.config import FALSE_ALARM_RATE
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError, require_choice
from labelwise.heads.fitting import fit_head
from labelwise.heads.held_out import HeldOut
from labelwise.heads.posthoc import PostHoc, checked_rate, name_untaught
from labelwise.heads.spec import HeadSpec
from labelwise.inference import arrays
from labelwise.inference.fitted import FeatureReader, FittedModel
from labelwise.model.assessment import Assessment
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, ESTIMATORS
from labelwise.uncertainty.outputs import Outputs
from labelwise.uncertainty.untaught import Untaught

_NOT_UNSEEN = (
    "Your model may have been trained on these rows, so the result is not calibrated and can promise "
    "nothing. Pass held_out=MASK, true on the rows that it never saw."
)


def fit(
    features: Any,
    targets: Any,
    logits: Any = None,
    *,
    labels: Iterable[str] | None = None,
    held_out: Any = 0.2,
    groups: Any = None,
    exclusive: bool = False,
    estimator: str = DEFAULT_ESTIMATOR,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    seed: int = 0,
) -> FittedModel:
    """Give a model that was trained elsewhere its Betas, calibration and familiarity.

    It takes at least three images, and its time grows linearly with them.

    Args:
        features: (N, D), the input of the model's last layer, as an array, tensor or data frame.
            Each may have any scale and offset; pass a large offset, such as a timestamp's, in float64.
        targets: (N, K), with 1 for present, 0 for absent, and −1 or NaN for unknown. A vector is one label.
        logits: (N, K), the model's own, before the sigmoid. For a softmax, pass each class's
            log(p / (1 − p)). Without them a logistic head is trained.
        labels: K names; by default a data frame's columns, or numbers.
        held_out: The share of the images, or a mask (N,) of them, that is kept for calibration, familiarity
            and promises. With `logits`, only a mask of images that the model was not trained on will do for
            calibration and promises. A marked row whose group is also among the others is not used.
        groups: (N,), a name or number that images share if they are not independent, such as a patient's.
            Rows with the same features are one group too.
        exclusive: Every image has exactly one label.
        estimator: Where a + b comes from: delta, blend, laplace, sandwich or ensemble.
        false_alarm_rate: The share of ordinary images that `is_ood` flags.
        seed: For the split and the estimator.

    Returns:
        A model whose `predict` takes features, and logits if `fit` had them.

    Examples:
        >>> import labelwise, torch
        >>> features = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
        >>> model = labelwise.fit(features, features[:, :2] > 0, labels=["cat", "dog"])
        >>> model.predict([[2.0, -2.0, 0.0, 0.0]]).predicted
        array([[ True, False]])
        >>> model.predict([[1.0, -1.0, 0.0, 0.0]], precision=0.8, recall=0.8).decision.tolist()
        [['yes', 'no']]
    """
    require_choice("estimator", estimator, [name for name in ESTIMATORS if name != "trained"])
    checked_rate(false_alarm_rate)
    inputs = arrays.read_features(features)
    cells = arrays.read_targets(targets, len(inputs))
    labels = getattr(targets, "columns", None) if labels is None else labels
    names = arrays.read_label_names(labels, cells.shape[1])
    arrays.require_usable(cells, exclusive)
    scores = None if logits is None else arrays.read_logits(logits, (len(inputs), len(names)))
    units = arrays.read_groups(groups, inputs)
    fitted, held = arrays.read_held_out(held_out, cells, units, seed)
    if scores is not None and 0 <= scores.min() < scores.max() <= 1:
        raise LabelwiseError("Every logit lies between 0 and 1, as probabilities do. Pass log(p / (1 − p)).")
    if not (is_unseen := scores is None or not isinstance(held_out, Real)):
        console.warn(_NOT_UNSEEN)
    untaught = Untaught.among(cells[fitted] if is_unseen else cells)
    name_untaught(names, untaught)

    reader, head = FeatureReader.fit(inputs[fitted]), None
    inputs = reader(inputs)
    if scores is None:
        probe = fit_head(HeadSpec.logistic(), FeatureTable(inputs[fitted]), cells[fitted])
        scores = linear(inputs, **(head := probe.plain_parts()[0].linear.state_dict()))
    images = Manifest.of("", [""] * len(cells), names, cells.numpy())
    every = Assessment(images, Outputs(scores, inputs), {"group_numbers": units.numpy()})
    train, val = every.take(fitted.numpy()), every.take(held.numpy())
    posthoc, columns = PostHoc.fit(
        train.outputs,
        val.outputs,
        estimator=estimator,
        false_alarm_rate=false_alarm_rate,
        exclusive=exclusive,
        seed=seed,
        untaught=untaught,
        is_unseen=is_unseen,
    )
    if is_unseen:
        posthoc.held_out = HeldOut.of(val.assessed(columns), train, are_pictures=False)
    return FittedModel(names, reader, head, posthoc)
