"""What the web layer may know of a runtime. Everything is called on the runtime's event loop."""

from collections.abc import Mapping
from typing import Protocol

from pipeline.engine.activity import Activity
from pipeline.engine.estimator import Estimator
from pipeline.engine.shard import Shard


class Service(Protocol):
    @property
    def estimators(self) -> Mapping[str, Estimator]: ...

    @property
    def activity(self) -> Activity: ...

    @property
    def shard_count(self) -> int: ...

    def shards(self) -> Mapping[int, Shard]:
        """The shards that this process owns and has restored. They hold committed evidence."""

    async def owners(self) -> Mapping[int, str]:
        """The base URL of the process that owns each shard. Shards that are moving are absent."""

    def lag(self) -> Mapping[str, int]:
        """Records not yet read, by topic, on this process's partitions."""

    def is_ready(self) -> bool:
        """Whether the state is restored."""

    def stall(self) -> str | None:
        """Why work that is waiting makes no progress; None when healthy."""
