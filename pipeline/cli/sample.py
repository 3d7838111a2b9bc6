"""A dry run: what each estimator makes of some records."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from textwrap import indent

from pipeline.cli.files import progress
from pipeline.cli.snapshot_table import aligned, names, number
from pipeline.cli.summary import Summary, place_in
from pipeline.config import KafkaConfig
from pipeline.engine.estimator import Estimator
from pipeline.engine.snapshot import key_fields
from pipeline.events.files import Dialect, read_batches
from pipeline.events.reader import Batch, Reader
from pipeline.events.records import Records
from pipeline.events.registry import Registry, SchemaNeeded
from pipeline.events.selection import Events, Need, Reading
from pipeline.events.times import written_time

_EVENTS_SHOWN = 5


class Trial:
    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self._summary = Summary()
        self._shown: list[dict[str, str]] = []

    @property
    def failed(self) -> bool:
        return bool(self._summary.rejected) and not self._summary.events

    def add(self, reading: Reading, records: int, place: Callable[[int], str]) -> None:
        self._summary.add(reading, records, place)
        count = min(len(reading.events), _EVENTS_SHOWN - len(self._shown))
        self._shown += [self._as_read(reading.events, index) for index in range(count)]

    def report(self) -> Iterator[str]:
        yield indent(self._summary.text(), "  ")
        if self._shown:
            yield "  Some events, as read:"
            yield from (f"    {line}" for line in aligned(self._shown))

    def _as_read(self, events: Events, index: int) -> dict[str, str]:
        key = events.keys[index if events.codes is None else events.codes[index]]
        cells = names(key_fields(self.estimator, key))
        for need in self.estimator.selection.needs:
            cells[need.role] = _value(need, float(events.values[need.role][index]))
        if not math.isnan(seconds := events.times[index]):
            cells["time"] = written_time(seconds)
        return cells


def describe(estimator: Estimator) -> Iterator[str]:
    selection = estimator.selection
    yield f"{estimator.name}: {estimator.config.model} on the topic {estimator.topic}"
    parts: dict[str, object] = {"key": ", ".join(selection.key) or "none, so one overall answer"}
    parts |= {need.role: need.source for need in selection.needs}
    parts |= {"where": selection.where, "time": selection.time or "each record's timestamp"}
    for name, part in parts.items():
        if part:
            text = part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)
            yield f"  {name}: {text}"


def try_file(trials: Sequence[Trial], path: Path, dialect: Dialect) -> None:
    reader = Reader([trial.estimator.selection for trial in trials])
    with progress([path]) as advance:
        for batch in read_batches(path, reader.fields, dialect, advance):
            _share(trials, reader.read(batch, time.time()), batch, place_in(path, batch))


def try_topics(
    trials: Sequence[Trial], kafka: KafkaConfig, registry: Registry | None, count: int
) -> None:
    from pipeline.kafka.reading import latest_records

    for topic in dict.fromkeys(trial.estimator.topic for trial in trials):
        own = [trial for trial in trials if trial.estimator.topic == topic]
        reader = Reader([trial.estimator.selection for trial in own], registry)
        for records in asyncio.run(latest_records(kafka, topic, count)):
            _share(own, _read(reader, records, registry), records, _offset_in(records))


def _read(reader: Reader, records: Records, registry: Registry | None) -> dict[str, Reading]:
    while True:
        try:
            return reader.read(records, time.time())
        except SchemaNeeded as needed:
            assert registry is not None
            asyncio.run(registry.fetch(needed.ids))


def _share(
    trials: Sequence[Trial], readings: dict[str, Reading], batch: Batch, place: Callable[[int], str]
) -> None:
    for trial in trials:
        trial.add(readings[trial.estimator.name], len(batch), place)


def _offset_in(records: Records) -> Callable[[int], str]:
    return lambda row: f"offset {records.places[row]}"


def _value(need: Need, value: float) -> str:
    if need.kind == "choice":
        return need.choices[int(value)]
    return number(bool(value)) if need.kind == "flag" else repr(value).removesuffix(".0")
