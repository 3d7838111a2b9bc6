"""Forgets one estimator in a folder that no service is using."""

from contextlib import closing
from pathlib import Path

from pipeline.embedded.store import FILE_NAME, Store
from pipeline.engine.shard import Shard
from pipeline.errors import StateError
from pipeline.options import suggest


def reset(data_dir: Path, name: str) -> None:
    if not (data_dir / FILE_NAME).exists():
        raise StateError(f"{data_dir} holds no state. Name the service's folder with --data-dir")
    with closing(Store(data_dir)) as store:
        marks = store.marks()
        if name not in marks:
            hint = f"; {suggest(name, marks)}" if marks else ""
            raise StateError(f"{data_dir} holds no estimator called {name!r}{hint}")
        shard = Shard({}, 1, marks)
        for block in store.blocks():
            shard.merge(block)
        shard.forget(name)
        store.forget(name, shard.cut())
