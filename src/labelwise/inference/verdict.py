"""Whether a batch has far more unfamiliar images than chance allows."""

from labelwise.model.posthoc import PostHoc
from labelwise.uncertainty.decisions import most_by_chance


def verdict(posthoc: PostHoc, false_alarm_rate: float | None, images: int, flagged: int) -> tuple[str, bool]:
    """A sentence for the user, and whether the batch is unlike the validation images."""
    rate = posthoc.false_alarm_rate if false_alarm_rate is None else float(false_alarm_rate)
    if not rate:
        return "Verdict: none, since a false-alarm rate of 0 flags no image.", False
    # The lowest of n held-out scores stands at the percentile 1 / (n + 1).
    most = most_by_chance(images, rate, round(1 / float(posthoc.familiarity.percentile.levels[0])) - 1)
    if most >= images:
        return "Verdict: too few images to tell whether they are like the validation images.", False
    count = f"{flagged:,} of {images:,} unfamiliar, where chance allows {most:,}"
    if flagged <= most:
        return f"Verdict: no sign that this batch differs from the validation images ({count}).", False
    return (
        f"Verdict: far more images are unfamiliar than chance allows ({flagged:,} of {images:,}, against "
        f"{most:,}). Promises and calibration do not apply to this batch, nor to the images in it that "
        "look familiar. Label some of it, and train again."
    ), True
