"""Keeps the service from returning its large buffers to the system after every batch."""

_BUFFER_BYTES = 30 << 20  # glibc adapts up to 32 MiB


def reuse_large_buffers() -> None:
    """Once it has freed one large block, glibc serves blocks up to that size from its heap.

    Until then it maps each afresh, and the page faults cost a sixth of an event's time.
    """
    bytes(_BUFFER_BYTES)
