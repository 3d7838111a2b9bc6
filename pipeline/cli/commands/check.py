"""`bayestream check`: validate a configuration, and try it on a sample before anything counts."""

from pathlib import Path

import click

from pipeline.cli import files as file_input
from pipeline.cli.common import brokers_option, config_option, configuration
from pipeline.errors import ConfigError, InputError


@click.command("check")
@config_option
@file_input.estimator_option
@click.option("--sample", type=file_input.INPUT_FILE, help="Show how this file would be read.")
@click.option("--sample-topic", is_flag=True, help="Show how each topic's latest would be read.")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    help="With --sample-topic: the number of records.",
)
@brokers_option
@file_input.dialect_options
def command(
    config_path: Path | None,
    names: tuple[str, ...],
    sample: Path | None,
    sample_topic: bool,
    count: int,
    brokers: str | None,
    encoding: str | None,
    decimal: str | None,
) -> None:
    """Validate a configuration, and show how it would read a sample.

    Nothing is counted or written. A sample fails the check if an estimator would reject some of
    it and count none.
    """
    if config_path is None:
        raise click.UsageError("say what to check, with --config")
    if sample and sample_topic:
        raise click.UsageError("give --sample or --sample-topic, not both")

    from pipeline.cli.output import print_lines
    from pipeline.cli.sample import Trial, describe, try_file, try_topics
    from pipeline.engine.estimator import build_estimators
    from pipeline.events.reader import Reader
    from pipeline.events.registry import Registry
    from pipeline.web.pins import pinned_keys

    config = configuration(config_path, brokers)
    estimators = build_estimators(config)
    registry = Registry(config.registry) if config.registry else None
    Reader([estimator.selection for estimator in estimators.values()])  # checks paths and tests
    pinned_keys(config.web, estimators)
    trials = [Trial(estimator) for estimator in file_input.chosen(estimators, names).values()]
    if sample:
        try_file(trials, sample, file_input.dialect_of(encoding, decimal))
    elif sample_topic:
        if not config.kafka.brokers:
            raise ConfigError("--sample-topic: name the brokers, with --brokers or kafka.brokers")
        try_topics(trials, config.kafka, registry, count)

    for trial in trials:
        print_lines(describe(trial.estimator))
        print_lines([*trial.report(), ""] if sample or sample_topic else [""])
    if failed := [trial.estimator.name for trial in trials if trial.failed]:
        raise InputError(f"no record of the sample would be counted by {', '.join(failed)}")
    print_lines([f"{config_path} is valid."])
