"""The runtime that needs no broker: one process, with its state in SQLite."""

from pipeline.embedded.resetting import reset

__all__ = ["reset"]
