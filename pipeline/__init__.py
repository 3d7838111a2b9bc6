"""Bayesian posteriors for every key of a stream."""
