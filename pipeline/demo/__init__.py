"""Simulated traffic whose true rates are known, and a view of the estimates beside them."""
