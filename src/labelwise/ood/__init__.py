"""Out-of-distribution detectors: fit, then score. Every score is higher in distribution."""

from labelwise.ood.detector import Detector, NotApplicableError
from labelwise.ood.last_layer import LastLayer

__all__ = ["Detector", "LastLayer", "NotApplicableError"]
