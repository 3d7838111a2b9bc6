"""`bayestream dev-kafka`."""

from pathlib import Path

import click


@click.command("dev-kafka")
@click.option("--port", "-p", type=click.IntRange(0, 65535), default=9092, show_default=True)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to keep the topics. Default: a temporary folder, removed on exit.",
)
def command(port: int, data_dir: Path | None) -> None:
    """Run a real single-node Apache Kafka on loopback, until Ctrl-C. Needs Java and Maven."""
    import signal
    import tempfile
    from contextlib import suppress

    from pipeline.cli import logs
    from pipeline.errors import BayestreamError
    from pipeline.kafka.dev_broker import KAFKA_VERSION, DevBroker

    logs.configure()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="bayestream-kafka-") as scratch,
        DevBroker(data_dir or Path(scratch), port) as broker,
    ):
        click.echo(f"Apache Kafka {KAFKA_VERSION} is listening on {broker.address}")
        assert broker.process is not None
        broker.process.wait()
        raise BayestreamError(
            f"Kafka stopped. Its log ends:\n{broker.log_path.read_text()[-2000:]}"
        )
