"""Beta and Dirichlet value objects, heads, losses and estimators. Imports torch alone."""
