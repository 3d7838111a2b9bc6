"""`bayestream run`."""

from pathlib import Path

import click

from pipeline.cli.common import brokers_option, config_option, configuration, data_dir_option


@click.command("run")
@config_option
@brokers_option
@click.option("--host", help="The address to listen on. Default: web.host, or loopback.")
@click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    help="The port to listen on; 0 picks a free one. Default: web.port, or 6066.",
)
@click.option("--allow-anonymous", is_flag=True, help="Listen beyond loopback without a token.")
@data_dir_option
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
)
@click.option("--log-json", is_flag=True, help="Write logs as JSON Lines.")
def command(
    config_path: Path | None,
    brokers: str | None,
    host: str | None,
    port: int | None,
    allow_anonymous: bool,
    data_dir: Path,
    log_level: str,
    log_json: bool,
) -> None:
    """Run the service. It is a Kafka worker if brokers are given, and else embedded."""
    if config_path is None:
        raise click.UsageError("Missing option '--config'. To try it out, run `bayestream demo`.")

    import asyncio

    from msgspec.structs import replace

    from pipeline.cli import logs
    from pipeline.cli.serving import serve, stop_on_signals

    logs.configure(log_level, log_json)
    config = configuration(config_path, brokers)
    web = replace(
        config.web,
        host=host or config.web.host,
        port=config.web.port if port is None else port,
        allow_anonymous=allow_anonymous or config.web.allow_anonymous,
    )

    def announce(url: str) -> None:
        click.echo(f"Serving on {url}")

    async def main() -> None:
        with stop_on_signals() as stop:
            await serve(replace(config, web=web), data_dir, stop, announce)

    asyncio.run(main())
