"""When to commit. A commit's cost grows with the keys that changed, not with the events."""

from dataclasses import dataclass

# The pause after a commit, as a multiple of how long it took, and the least and most seconds.
_CAUGHT_UP = (2, 0.05, 0.15)
_BEHIND = (4, 1.0, 10.0)
_CLOCK_SECONDS = 2.0


@dataclass(frozen=True)
class LastCommit:
    ended: float = float("-inf")
    seconds: float = 0.0

    def next_is_due(self, now: float, has_work: bool, is_behind: bool, needs_clock: bool) -> bool:
        """Caught up, answers should be fresh. Behind, it matters more to catch up."""
        pause = now - self.ended
        if not has_work:
            return needs_clock and pause >= _CLOCK_SECONDS
        multiple, least, most = _BEHIND if is_behind else _CAUGHT_UP
        return pause >= min(max(least, multiple * self.seconds), most)
