"""One file a verb, joining the other packages."""
