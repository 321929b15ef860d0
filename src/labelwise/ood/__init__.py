"""Out-of-distribution detectors: fit, then score. Every score is higher in distribution."""
