"""What an experiment measures on each finished run. Each study writes one JSON file there."""
