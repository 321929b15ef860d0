"""Folders whose labels lie beside or inside each picture. `folder` reads them all; the rest are parsers."""
