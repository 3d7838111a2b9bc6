"""The shop that the demo simulates. These are the truths that the estimators must find."""

from typing import NamedTuple

# Payments break for a while in every cycle.
CYCLE_SECONDS = 240
REGRESSION = range(40, 160)
REGRESSED_SERVICE = "payments"
REGRESSED_ERROR_RATE = 0.15

METHODS = ("card", "wallet", "transfer")
VARIANTS = ("control", "one-click")


class Country(NamedTuple):
    checkouts_a_second: float
    conversion: tuple[float, float]  # by variant
    methods: tuple[float, float, float]


class Service(NamedTuple):
    requests_a_second: float
    error_rate: float
    median_ms: float


class Release(NamedTuple):
    requests_a_second: float
    failure_rate: float


COUNTRIES = {
    "Brazil": Country(160, (0.082, 0.118), (0.35, 0.15, 0.50)),
    "Germany": Country(220, (0.104, 0.121), (0.30, 0.45, 0.25)),
    "Iceland": Country(1.5, (0.11, 0.14), (0.80, 0.15, 0.05)),
    "Japan": Country(60, (0.153, 0.149), (0.55, 0.35, 0.10)),
    "USA": Country(500, (0.126, 0.151), (0.65, 0.30, 0.05)),
}
SERVICES = {
    "admin": Service(0.7, 0.02, 240),
    "api": Service(600, 0.004, 38),
    "cart": Service(200, 0.011, 64),
    "images": Service(400, 0.002, 21),
    "payments": Service(120, 0.012, 182),
    "search": Service(250, 0.023, 95),
}
RELEASES = {"v41": Release(200, 0.02), "v42": Release(20, 0.11), "v43": Release(2, 0.04)}


def is_regressed(elapsed: float) -> bool:
    return int(elapsed % CYCLE_SECONDS) in REGRESSION


def error_rate(service: str, elapsed: float) -> float:
    is_broken = service == REGRESSED_SERVICE and is_regressed(elapsed)
    return REGRESSED_ERROR_RATE if is_broken else SERVICES[service].error_rate


def truths(elapsed: float) -> dict[str, dict[tuple[str, ...], float]]:
    """The true value of each key, by estimator."""
    return {
        "conversion": {
            (name, variant): rate
            for name, country in COUNTRIES.items()
            for variant, rate in zip(VARIANTS, country.conversion, strict=True)
        },
        "errors_per_minute": {
            (name,): 60 * service.requests_a_second * error_rate(name, elapsed)
            for name, service in SERVICES.items()
        },
        "canary": {(name,): release.failure_rate for name, release in RELEASES.items()},
        "latency_ms": {(name,): service.median_ms for name, service in SERVICES.items()},
    }
