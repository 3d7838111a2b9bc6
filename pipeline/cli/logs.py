"""Logs go to standard error, as text or as JSON lines."""

import json
import logging
from datetime import UTC, datetime


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure(level: str = "info", as_json: bool = False) -> None:
    """Libraries are heard only at `debug`, and never their own debug lines, which hold secrets."""
    is_debug = level.lower() == "debug"
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if as_json else text)
    handler.addFilter(lambda record: is_debug or record.name.startswith(("pipeline", "aiohttp")))
    logging.basicConfig(level="INFO" if is_debug else "WARNING", handlers=[handler], force=True)
    logging.getLogger("pipeline").setLevel(level.upper())
