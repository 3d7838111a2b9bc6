"""Estimators, tables and snapshots. No I/O and no clock: time is passed in."""
