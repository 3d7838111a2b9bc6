"""format_1.sqlite was written by posting EVENTS once. Every later release must continue it."""

import shutil
from pathlib import Path

import pytest

from tests.web.support import running

START = 1_700_000_000
EVENTS = [
    {"id": "é", "at": START, "success": True, "value": 1, "category": "x"},
    {"id": "é", "at": START + 3600, "success": False, "value": 3, "category": "y"},
    {"id": "b", "at": START, "success": True, "value": 5, "category": "y"},
    {},
]
ESTIMATORS = {
    name: {"topic": "coin", "key": "id", "time": "at", **options}
    for name, options in {
        "coin": {"model": "bernoulli", "compare": {"arm": "id"}},
        "recent": {"model": "bernoulli", "half_life": "1h"},
        "level": {"model": "normal"},
        "mix": {"model": "categorical", "categories": ["x", "y"]},
        "arrivals": {"model": "poisson", "per": "1h", "surprise": {"window": "1h"}},
    }.items()
}
RECEIPT = {"Idempotency-Key": "sample"}


async def test_the_first_format_is_continued(tmp_path):
    shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "state.sqlite")
    async with running(tmp_path, ESTIMATORS) as api:
        await api.post(EVENTS, headers=RECEIPT)
        assert await api.evidence("coin") == {"é": (1, 2), "b": (1, 1)}
        assert (await api.get("/v1/rejected")).count("\n") == len(ESTIMATORS)
        await api.post([EVENTS[0] | {"at": START + 7200, "value": 8}])
        found = {name: (await api.evidence(name))["é"] for name in ESTIMATORS}
    assert found["recent"] == pytest.approx((1.25, 1.75))
    assert found["level"] == pytest.approx((3, 4, 26))
    assert (found["coin"], found["mix"], found["arrivals"][0]) == ((2, 3), (2, 1), 3)
