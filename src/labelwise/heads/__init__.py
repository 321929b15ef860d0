"""Fitting on fixed features: a head with its loss and prior, and then the parts that assess its outputs."""
