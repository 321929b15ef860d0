"""Passes of a network over images, and the store that keeps a frozen backbone's features."""
