"""From predictions to figures, and the studies of an experiment."""
