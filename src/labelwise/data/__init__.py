"""Manifests, predictions, run folders, readers and caches. Imports no torch."""
