"""Backbones, the classifier, and its files."""
