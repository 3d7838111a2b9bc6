"""Distributions on arrays: each object holds one distribution for every key."""
