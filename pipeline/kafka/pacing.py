"""When to commit. A commit's cost grows with the keys that changed, not with the events."""

from dataclasses import dataclass

# The pause after a commit, as a multiple of a commit's cost, and the least and most seconds.
_CAUGHT_UP = (0.5, 0.03, 0.1)
_BEHIND = (4, 1.0, 10.0)
_CLOCK_SECONDS = 2.0
_SECONDS_A_SNAPSHOT = 4e-6


@dataclass(frozen=True)
class LastCommit:
    ended: float = float("-inf")
    seconds: float = 0.0

    def next_is_due(self, now: float, is_behind: bool, waiting_rows: int) -> bool:
        """Caught up, answers should be fresh. Behind, it matters more to catch up."""
        multiple, least, most = _BEHIND if is_behind else _CAUGHT_UP
        cost = max(self.seconds, waiting_rows * _SECONDS_A_SNAPSHOT)
        return now - self.ended >= min(max(least, multiple * cost), most)

    def clock_is_due(self, now: float) -> bool:
        """Even without input, some estimators must hear that time has passed."""
        return now - self.ended >= _CLOCK_SECONDS
