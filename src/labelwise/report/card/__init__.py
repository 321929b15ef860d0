"""The model card: what a practitioner asks of one model, answered in plain words."""
