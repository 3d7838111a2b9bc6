"""`bayestream fit-prior`: learn from all the keys what to believe about a new one."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import files as file_input
from pipeline.cli.remote import Target, target_options
from pipeline.errors import InputError

if TYPE_CHECKING:
    from pipeline.arrays import Floats
    from pipeline.events.files import Dialect
    from pipeline.models import Model

    Gathered = dict[str, tuple[Model, Floats]]


@click.command("fit-prior")
@click.argument("files", nargs=-1, type=file_input.INPUT_FILE)
@file_input.estimator_option
@click.option(
    "--output", "-o", type=click.Choice(["yaml", "jsonl"]), default="yaml", show_default=True
)
@file_input.skip_bad_option
@file_input.dialect_options
@target_options
def command(
    target: Target,
    files: tuple[Path, ...],
    names: tuple[str, ...],
    output: str,
    skip_bad: bool,
    encoding: str | None,
    decimal: str | None,
) -> None:
    """Fit a Beta or Gamma prior across keys. It is printed ready to paste.

    Reads FILES as `estimate` does. Without any, it reads a running service's snapshots.

    \b
      bayestream fit-prior visits.csv --config checkout.yaml
      bayestream fit-prior --url http://127.0.0.1:6066 --estimator checkout
    """
    from pipeline.models.fitting import can_fit, fit_prior

    if files:
        gathered = _from_files(
            target, files, names, skip_bad, file_input.dialect_of(encoding, decimal)
        )
    else:
        gathered = _from_service(target, names)
    priors, problems = {}, []
    for name, (model, evidence) in gathered.items():
        # Estimators of other kinds are at fault only if they were asked for, or are all there is.
        if can_fit(model) or names or not any(can_fit(other) for other, _ in gathered.values()):
            try:
                priors[name] = fit_prior(model, evidence)
            except InputError as error:
                problems.append(f"{name}: {error}")
    if priors and output == "yaml":
        click.echo("estimators:")
    for name, prior in priors.items():
        click.echo(_written(name, prior, output))
    if problems:
        raise InputError("\n".join(problems))


def _from_files(
    target: Target,
    files: tuple[Path, ...],
    names: tuple[str, ...],
    skip_bad: bool,
    dialect: "Dialect",
) -> "Gathered":
    from pipeline.engine.estimator import build_estimators

    if not target.config.estimators:
        raise click.UsageError("say how to read the files, with --config")
    estimators = file_input.chosen(build_estimators(target.config), names)
    folded = file_input.fold_files(files, estimators, skip_bad, dialect)
    return {
        name: (e.model, e.evidence(e.unexpired(folded[name]))) for name, e in estimators.items()
    }


def _from_service(target: Target, names: tuple[str, ...]) -> "Gathered":
    import asyncio

    from pipeline.models.rebuilding import evidence_of, model_of

    models: dict[str, Model] = {}
    described: defaultdict[str, list[Any]] = defaultdict(list)

    async def read() -> None:
        async with target.open() as service:
            for wanted in dict.fromkeys(names) or (None,):
                async for texts in service.snapshots(wanted):
                    for snapshot in map(json.loads, texts):
                        name = snapshot["estimator"]
                        if name not in models and ":" not in snapshot["model"]:
                            models[name] = model_of(snapshot)
                        described[name].append(snapshot["evidence"])

    asyncio.run(read())
    missing = ", ".join(name for name in names if name not in models)
    if missing or not models:
        raise InputError(f"the service has no snapshots of {missing or 'a built-in model'} to fit")
    return {name: (model, evidence_of(model, described[name])) for name, model in models.items()}


def _written(name: str, prior: dict[str, float], output: str) -> str:
    if output == "jsonl":
        return json.dumps({"estimator": name, "prior": prior})
    parameters = ", ".join(f"{parameter}: {value:.6g}" for parameter, value in prior.items())
    # YAML would read some names, such as 404, as something other than text.
    is_plain = name[0].isalpha() and name.lower() not in ("true", "false", "null")
    return f"  {name if is_plain else json.dumps(name)}:\n    prior: {{{parameters}}}"
