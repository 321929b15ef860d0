"""What `predict` and `tag` write. `files` streams it for `audit`, and `labels` gathers it as a source."""
