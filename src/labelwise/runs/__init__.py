"""All that is stored, with its versions and migrations: the one place that knows a run folder's files."""
