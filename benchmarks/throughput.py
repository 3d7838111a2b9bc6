"""Events a second, end to end, beside the peers on one real broker."""

import argparse
import statistics
from dataclasses import replace

from benchmarks.engines import ENGINES
from benchmarks.trial import Result, cached_sample, local_broker, run_trial
from benchmarks.workload import HEADLINE, MODELS, NUMBERS, WIDE

PYTHON_RIVALS = ("pathway", "bytewax")  # the others are far slower on the headline


def median_of(results: list[Result]) -> Result:
    return Result(*map(statistics.median, zip(*results, strict=True)))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def headline(brokers: str, names: list[str], events: int, repeats: int) -> None:
    # Systems take turns, so that a slow spell of the machine falls on all of them.
    rounds = [
        {name: run_trial(brokers, ENGINES[name], HEADLINE, events) for name in names}
        for _ in range(repeats)
    ]
    row("System", "Guarantee", "Events/s", "Range", "Events/CPU-s", "Peak MB", "First is ahead by")
    row(*["---"] * 7)
    first = median_of([results[names[0]] for results in rounds]).events_per_second
    for name in names:
        own = [results[name] for results in rounds]
        rate, per_cpu, memory = median_of(own)
        spread = f"{min(own)[0]:,.0f} to {max(own)[0]:,.0f}"
        figures = (
            f"{rate:,.0f}",
            spread,
            f"{per_cpu:,.0f}",
            f"{memory:,.0f}",
            f"{first / rate:.2f}x",
        )
        row(ENGINES[name].name, ENGINES[name].guarantee, *figures)


def wide(brokers: str, only: list[str], rivals: list[str], events: int, repeats: int) -> None:
    def rate(name: str, workload, **estimator) -> float:
        engine = replace(ENGINES[name], share=1)
        trials = (run_trial(brokers, engine, workload, events, **estimator) for _ in range(repeats))
        return median_of(list(trials)).events_per_second

    def report(label: str, ours: float, theirs: list[float]) -> None:
        figures = (f"{figure:,.0f}" for figure in (ours, *theirs))
        row(label, *figures, f"{ours / max(theirs):.1f}x" if theirs else "")

    row("Workload", "bayestream", *(ENGINES[name].name for name in rivals), "Ahead by")
    row(*["---"] * (3 + len(rivals)))
    for label, workload in WIDE.items():
        if not only or label in only:
            report(label, rate("bayestream", workload), [rate(name, workload) for name in rivals])
            cached_sample.cache_clear()
    if models := [model for model in MODELS if not only or model in only]:
        theirs = [rate(name, NUMBERS) for name in rivals]
        for model in models:
            options = {"model": model, "fields": {}} | MODELS[model]
            report(f"`{model}`", rate("bayestream", NUMBERS, **options), theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=12_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--engines", nargs="*", choices=ENGINES)
    parser.add_argument("--wide", nargs="*", choices=[*WIDE, *MODELS], help="other workloads")
    options = parser.parse_args()
    with local_broker() as brokers:
        if options.wide is None:
            headline(brokers, options.engines or list(ENGINES), options.events, options.repeats)
        else:
            rivals = list(PYTHON_RIVALS) if options.engines is None else options.engines
            wide(brokers, options.wide, rivals, options.events, options.repeats)


if __name__ == "__main__":
    main()
