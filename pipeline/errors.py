"""Failures that a user can act on. Any other exception is a fault of ours."""


class BayestreamError(Exception):
    """The command line prints the message, without a traceback, and exits non-zero."""


class ConfigError(BayestreamError, ValueError):
    """An option is unknown, missing or impossible. The message starts with its path."""


class InputError(BayestreamError, ValueError):
    """Input cannot be read. The message names the place and the cause."""


class StateError(BayestreamError):
    """Stored state cannot be continued without miscounting, so nothing more is written."""
