"""Out-of-distribution detectors: fit, then score. Every score is higher in distribution."""

from labelwise.ood.detector import Detector, NotApplicableError

__all__ = ["Detector", "NotApplicableError"]
