"""The model card, what every report is made of, and the writers of its files."""
