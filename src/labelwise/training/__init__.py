"""Training on Lightning, which no other package imports."""
