"""When to commit. A commit's cost grows with the keys that changed, not with the events."""

from dataclasses import dataclass

_CAUGHT_UP_SECONDS = 0.08
_BEHIND_SECONDS = (1.0, 10.0)
_BEHIND_FOLD_TO_COMMIT_RATIO = 4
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
        if is_behind:
            least, most = _BEHIND_SECONDS
            return pause >= min(max(least, _BEHIND_FOLD_TO_COMMIT_RATIO * self.seconds), most)
        return pause >= _CAUGHT_UP_SECONDS - self.seconds
