"""Sums up what became of an estimator's records, in words."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pipeline.events.files import display_name
from pipeline.events.reader import Batch
from pipeline.events.records import Records
from pipeline.events.selection import Account

_EXAMPLES_OF_A_REASON = 3


class Summary:
    def __init__(self) -> None:
        self.records = self.events = self.passed_over = 0
        self.rejected: Counter[str] = Counter()
        self._examples: dict[str, dict[str, str]] = {}

    def add(self, account: Account, records: int, place: Callable[[int], str]) -> None:
        self.records += records
        self.events += account.counted
        self.passed_over += account.passed_over
        for row, reason, detail in account.rejections:
            self.rejected[reason] += 1
            examples = self._examples.setdefault(reason, {})
            if len(examples) < _EXAMPLES_OF_A_REASON and detail not in examples:
                examples[detail] = place(row)

    def text(self) -> str:
        if not self.records:
            return "the input is empty: it holds no records"
        rejected = self.rejected.total()
        counted = self.records - self.passed_over - rejected
        events = "" if self.events == counted else f" (as {self.events:,} events)"
        lines = [
            f"{counted:,} of {self.records:,} records counted{events}, "
            f"{self.passed_over:,} passed over (empty, or left out by `where`), "
            f"{rejected:,} rejected"
        ]
        for reason, count in self.rejected.most_common():
            lines.append(f"  {count:,} {reason}")
            lines += [f"    {place}: {detail}" for detail, place in self._examples[reason].items()]
        return "\n".join(lines)


def place_in(path: Path, batch: Batch) -> Callable[[int], str]:
    unit = batch.unit if isinstance(batch, Records) else "line"
    return lambda row: f"{display_name(path)}, {unit} {batch.places[row]}"
