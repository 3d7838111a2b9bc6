import asyncio
import json
import random
import socket
import ssl
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from pipeline.errors import ConfigError
from pipeline.events import registry as registry_module
from pipeline.events.reader import Reader
from pipeline.events.registry import Registry, RegistryConfig, RegistryUnavailable, SchemaNeeded
from pipeline.options import Secret
from tests.events.mock_registry import MockRegistry
from tests.events.support import NOW, events, read, reasons, records, selection
from tests.support import certificate


def avro(name="Event", **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": listed})


FLAT = avro(k="string", x="long")


@pytest.fixture
def server():
    with MockRegistry() as running:
        yield running
        running.shutdown()


@pytest.fixture
def registry(server):
    return Registry(RegistryConfig(server.url))


@pytest.fixture
def writer(server):
    """Makes functions from an event to its bytes and headers, by Confluent's serializers."""
    client = confluent.SchemaRegistryClient({"url": server.url})

    def make(schema, kind=AvroSerializer, in_header=False, part=MessageField.VALUE):
        conf = {"subject.name.strategy": confluent.topic_subject_name_strategy}
        if in_header:
            conf["schema.id.serializer"] = confluent.header_schema_id_serializer
        serialize = kind(schema_registry_client=client, schema_str=schema, conf=conf)

        def write(event):
            context = SerializationContext("topic", part, [])
            return serialize(event, context), context.headers

        return write

    return make


def read_framed(written, registry, keys=None, **options):
    """Read as the runtime does: fetch what is asked for, and try again."""
    values, headers = zip(*written, strict=True)
    envelopes = list(zip(keys or [None] * len(values), headers, strict=True))
    while True:
        try:
            return read(values, envelopes, registry, **options)
        except SchemaNeeded as needed:
            asyncio.run(registry.fetch(needed.ids))


@pytest.mark.parametrize("in_header", [False, True])
def test_formats_and_versions_mix_in_one_batch(writer, registry, in_header):
    evolved = avro(note=["null", "string"], x="double", k="int")
    schema = json.dumps({"title": "Event", "type": "object"})
    written = [
        writer(FLAT, in_header=in_header)({"k": "a", "x": 1}),
        writer(evolved, in_header=in_header)({"note": "new", "k": 7, "x": 2.5}),
        writer(schema, JSONSerializer, in_header)({"k": "c", "x": 3}),
        (b'{"k": "d", "x": 4}', []),
        (b"", []),
    ]
    reading = read_framed(written, registry, key="k", x="x")
    assert events(reading) == [("7", 2.5), ("a", 1), ("c", 3), ("d", 4)]
    assert (reading.rejections, reading.passed_over) == ([], 1)


def test_bare_avro_that_looks_like_a_blank_or_an_id(writer, registry):
    blank = writer(avro(x="int"), in_header=True)({"x": 5})
    zeros = writer(avro(**dict.fromkeys("abcdx", "int")), in_header=True)(dict.fromkeys("abcdx", 0))
    assert (blank[0], zeros[0]) == (b"\n", bytes(5))
    assert events(read_framed([blank, zeros], registry, x="x")) == [("", 0), ("", 5)]


def test_logical_types_unions_and_arrays(writer, registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    schema = avro(
        after=["null", json.loads(avro("Row", price=price))],
        at={"type": "long", "logicalType": "timestamp-millis"},
    )
    event = {"after": {"price": Decimal("1.25")}, "at": datetime.fromtimestamp(NOW, UTC)}
    many = writer(json.dumps({"type": "array", "items": json.loads(schema)}))
    written = [writer(schema)(event), writer(schema)(event | {"after": None}), many([event] * 2)]
    reading = read_framed(written, registry, x="after.price", time="at")
    assert (events(reading), reasons(reading)) == ([("", 1.25)] * 3, {1: "missing"})
    assert reading.events.times.tolist() == [NOW] * 3


def test_a_framed_key(writer, registry):
    key, _ = writer(avro(id="long"), part=MessageField.KEY)({"id": 7})
    written = [writer(FLAT)({"k": "a", "x": 1})]
    assert events(read_framed(written, registry, [key], key="$key.id", x="x")) == [("7", 1)]


def test_a_schema_that_refers_to_another(server, registry):
    server.register("in/ner", {"schema": avro("Inner", x="int")})
    reference = {"name": "Inner", "subject": "in/ner", "version": 1}
    server.register("outer", {"schema": avro(inner="Inner"), "references": [reference]})
    assert events(read_framed([(b"\0\0\0\0\2\6", [])], registry, x="inner.x")) == [("", 3)]


def test_reading_never_asks_the_registry_and_a_schema_is_fetched_once(server, writer, registry):
    written = [writer(FLAT)({"k": "a", "x": 1})]
    server.requests.clear()
    with pytest.raises(SchemaNeeded) as needed:
        read([written[0][0]], registry=registry, x="x")
    assert (needed.value.ids, server.requests) == ({1}, [])
    for _ in range(2):
        read_framed(written, registry, x="x")
    assert server.requests == ["/schemas/ids/1"]


@pytest.mark.parametrize(
    "outage", [(503, {}), (403, {}), (404, {"error_code": 404}), (404, "?"), (200, "a login page")]
)
def test_an_outage_rejects_nothing(server, writer, registry, outage):
    written = [writer(FLAT)({"k": "a", "x": 1})]
    server.outage = outage
    with pytest.raises(RegistryUnavailable):
        read_framed(written, registry, x="x")
    server.outage = None
    assert events(read_framed(written, registry, x="x")) == [("", 1)]


def test_a_registry_that_has_stopped(server, registry):
    server.shutdown()
    server.server_close()
    with pytest.raises(RegistryUnavailable, match=server.url):
        asyncio.run(registry.fetch([1]))


def test_an_unknown_id_is_rejected_until_it_is_given_out(server, registry, monkeypatch):
    written = [(b"\0\0\0\0\1\6", [])]
    [rejection] = read_framed(written, registry, x="x").rejections
    assert rejection[1:] == ("schema", "the registry has no schema 1")
    server.register("late", {"schema": avro(x="int")})
    later = registry_module.monotonic() + 61
    monkeypatch.setattr(registry_module, "monotonic", lambda: later)
    assert events(read_framed(written, registry, x="x")) == [("", 3)]


def test_an_id_that_no_registry_could_give_is_not_asked_for(server, registry):
    reading = read_framed([(b"\0\xff\0\0\1\6", []), (b"\0\0", [])], registry, x="x")
    assert (reasons(reading), server.requests) == ({0: "malformed", 1: "malformed"}, [])


def test_only_records_with_headers_have_their_envelope_opened(writer, registry):
    written = [writer(FLAT, in_header=bool(x))({"k": "a", "x": x}) for x in (0, 0, 1)]
    read_framed(written, registry, x="x")
    batch = records([value for value, _ in written], {2: (None, written[2][1])})
    batch = replace(batch, has_headers=np.array([False, False, True])).part(1, 3)
    reading = Reader([selection(x="x")], registry).read(batch, NOW)["test"]
    assert events(reading) == [("", 0), ("", 1)]


def test_schemas_that_cannot_be_used(server, registry):
    server.register("proto", {"schema": "message A {}", "schemaType": "PROTOBUF"})
    server.register("broken", {"schema": avro(x="Nowhere")})
    reading = read_framed([(b"\0\0\0\0\1\6", []), (b"\0\0\0\0\2\6", [])], registry, x="x")
    assert reasons(reading) == {0: "schema", 1: "schema"}


@pytest.mark.parametrize(
    ("username", "option", "header"),
    [("ann", "password", "Basic YW5uOnNlc2FtZQ=="), (None, "token", "Bearer sesame")],
)
def test_credentials_are_read_afresh_and_never_shown(server, tmp_path, username, option, header):
    server.register("s", {"schema": FLAT})
    server.authorization = header
    (file := tmp_path / "secret").write_text("stale-secret\n")
    registry = Registry(RegistryConfig(server.url, username, **{option: Secret(file=str(file))}))
    with pytest.raises(RegistryUnavailable, match="check its credentials") as refusal:
        asyncio.run(registry.fetch([1]))
    assert "stale-secret" not in str(refusal.value)
    file.write_text("sesame\n")
    asyncio.run(registry.fetch([1]))
    assert registry.cached(1).avro


def test_mutual_tls(tmp_path):
    cert, key = map(str, certificate(tmp_path))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with MockRegistry(tls) as server:
        server.register("s", {"schema": avro(x="int")})

        def read_with(**files):
            registry = Registry(RegistryConfig(server.url, **files))
            return events(read_framed([(b"\0\0\0\0\1\6", [])], registry, x="x"))

        with pytest.raises(RegistryUnavailable, match="certificate verify failed"):
            read_with(cert_file=cert, key_file=key)
        with pytest.raises(RegistryUnavailable):
            read_with(ca_file=cert)
        assert read_with(ca_file=cert, cert_file=cert, key_file=key) == [("", 3)]
        server.shutdown()


def test_a_registry_that_hangs(monkeypatch):
    monkeypatch.setattr(registry_module, "_TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        registry = Registry(RegistryConfig(f"http://127.0.0.1:{silent.getsockname()[1]}"))
        with pytest.raises(RegistryUnavailable, match="no answer"):
            asyncio.run(registry.fetch([1]))


def test_credentials_do_not_belong_in_the_address(server):
    with pytest.raises(ConfigError, match=r"registry\.url") as refusal:
        Registry(RegistryConfig(server.url.replace("//", "//ann:sesame@")))
    assert "sesame" not in str(refusal.value)


def test_without_a_registry_the_rejection_says_to_configure_one(writer):
    [rejection] = read([writer(FLAT)({"k": "a", "x": 1})[0]], x="x").rejections
    assert "configure `registry`" in rejection.detail


def test_endless_nesting_is_rejected(server, registry):
    server.register("list", {"schema": avro(next=["null", "Event"])})
    written = [(b"\0\0\0\0\1" + b"\2" * 200_000 + b"\0", [])]
    assert list(reasons(read_framed(written, registry, x="x"))) == [0]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_framing_leaves_its_neighbours_untouched(writer, registry, seed):
    rng = random.Random(seed)
    writers = [writer(FLAT), writer(FLAT, in_header=True), writer('{"title": "E"}', JSONSerializer)]
    written, good = [], []
    for index in range(300):
        value, headers = rng.choice(writers)({"k": "good", "x": index})
        if index % 2:
            value, _ = rng.choice(writers)({"k": "bad", "x": index})
            cut = rng.randrange(len(value))
            value = value[:cut] + rng.randbytes(rng.randrange(3)) + value[cut + rng.randrange(3) :]
            name = "__value_schema_id"
            headers = rng.choice([headers, [(name, None)], [(name, b"\1" + rng.randbytes(4))]])
        else:
            good.append(("good", index))
        written.append((value, headers))
    reading = read_framed(written, registry, key="k", x="x")
    assert [event for event in events(reading) if event[0] == "good"] == good
    assert all(row % 2 for row in reasons(reading))
    alone = [read_framed([record], registry, key="k", x="x") for record in written]
    assert list(reasons(reading)) == [row for row, own in enumerate(alone) if own.rejections]
    assert len(reading.events) + len(reading.rejections) + reading.passed_over == len(written)
