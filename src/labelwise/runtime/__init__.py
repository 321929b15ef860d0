"""Where work runs: devices, precision, cores and ranks. None of it changes what a model is."""
