"""Bounds on one record, set above real use. A record past one is rejected."""

MAX_RECORD_BYTES = 16 * 2**20
MAX_KEY_CHARACTERS = 1024  # in each field of a key

# This much is always read. The decoders give up near Python's recursion limit, twice as deep.
MAX_NESTING = 500
