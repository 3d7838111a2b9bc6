"""Builds selections and batches, and turns a reading back into plain tuples."""

import json
from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from pipeline.errors import BayestreamError
from pipeline.events.files import Dialect, read_batches
from pipeline.events.reader import Reader
from pipeline.events.records import Envelope, Records
from pipeline.events.selection import Need, Selection

NOW = 1_772_366_400.0  # 2026-03-01T12:00:00Z


def selection(key=(), where=None, time=None, faults=lambda _values: (), max_lead=None, **roles):
    """The role `ok` is a flag, and any other a number."""
    needs = [Need(role, "flag" if role == "ok" else "number", to) for role, to in roles.items()]
    key = (key,) if isinstance(key, str) else tuple(key)
    return Selection("test", key, tuple(needs), where or {}, time, faults, max_lead)


def records(values, envelopes=None):
    """Bytes are taken as they are, and anything else is written as JSON."""
    raw = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
    batch = Records.from_values(raw, np.arange(len(raw)))
    return replace(batch, envelope=lambda row: Envelope(*envelopes[row])) if envelopes else batch


def read(values, envelopes=None, registry=None, **options):
    return Reader([selection(**options)], registry).read(records(values, envelopes), NOW)["test"]


def events(reading):
    """(key, *values) for each event, sorted."""
    found = reading.events
    keys = found.keys if found.codes is None else [found.keys[code] for code in found.codes]
    assert set(keys) == set(found.keys)
    return sorted(zip(keys, *(column.tolist() for column in found.values.values()), strict=True))


def reasons(reading):
    return {rejection.row: rejection.reason for rejection in reading.rejections}


def read_file(path, encoding=None, decimal=None, **options):
    """The events of a whole file, and the detail of each rejection by line."""
    reader = Reader([selection(**options)])
    found, rejected = [], {}
    for batch in read_batches(path, reader.fields, Dialect(encoding, decimal)):
        reading = reader.read(batch, NOW)["test"]
        if options.get("time"):
            reading.events.values["time"] = reading.events.times
        found += events(reading)
        rejected |= {int(batch.places[row]): detail for row, _, detail in reading.rejections}
    return sorted(found), rejected


def invoke(command, *arguments, stdin=None):
    """Run a command in this process. `error` is the message that `main` would print."""
    result = CliRunner().invoke(command, list(map(str, arguments)), input=stdin)
    if not isinstance(result.exception, BayestreamError | SystemExit | None):
        raise result.exception
    result.error = str(result.exception) if isinstance(result.exception, BayestreamError) else None
    return result
