"""The manifest, one reader a format, image decoding and caches. Imports no torch."""
