"""A client of a Confluent Schema Registry, whose cache can be read without the network."""

import base64
from collections.abc import Iterable
from importlib.util import find_spec
from time import monotonic
from typing import Annotated, Any, NamedTuple, TypeAlias
from urllib.parse import quote

import msgspec

from pipeline.errors import BayestreamError, ConfigError
from pipeline.options import Secret, Section
from pipeline.tls import TlsConfig, tls_context

SchemaId: TypeAlias = int | str  # a number, or a GUID

_TIMEOUT_SECONDS = 10
# The registry's own code. Any other 404 may come from a proxy or a wrong address.
_SCHEMA_NOT_FOUND = 40403
_RETRY_SECONDS = 60


class RegistryConfig(Section, frozen=True):
    url: Annotated[str, msgspec.Meta(pattern=r"^https?://")]
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class SchemaNeeded(Exception):
    """Nothing was read. Call `Registry.fetch(ids)`, then read the batch again."""

    def __init__(self, ids: Iterable[SchemaId]) -> None:
        self.ids = frozenset(ids)
        super().__init__(f"schemas not yet fetched: {sorted(map(str, self.ids))}")


class RegistryUnavailable(BayestreamError):
    """No fault of the records, so they must wait rather than be rejected."""


class Schema(NamedTuple):
    """How to decode the records of one id: as Avro, as JSON, or not at all."""

    avro: Any = None
    problem: str | None = None


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class Registry:
    def __init__(self, config: RegistryConfig) -> None:
        if find_spec("fastavro") is None:
            raise ConfigError("registry: this needs an extra: pip install 'bayestream[registry]'")
        if "@" in config.url:
            raise ConfigError("registry.url: give credentials as username and password instead")
        if bool(config.username) != bool(config.password) or (config.username and config.token):
            raise ConfigError("registry: expected either a username with a password, or a token")
        self._config = config
        self._schemas: dict[SchemaId, Schema] = {}
        self._unknown: dict[SchemaId, tuple[Schema, float]] = {}
        files = TlsConfig(config.ca_file, config.cert_file, config.key_file)
        self._tls = tls_context(files, "registry")

    def cached(self, schema_id: SchemaId) -> Schema | None:
        if schema := self._schemas.get(schema_id):
            return schema
        schema, expiry = self._unknown.get(schema_id, (None, 0.0))
        return schema if monotonic() < expiry else None

    async def fetch(self, ids: Iterable[SchemaId]) -> None:
        """Returns when `cached` has an answer for each id, or raises RegistryUnavailable."""
        unknown = []
        for schema_id in set(ids) - self._schemas.keys():
            kind = "ids" if isinstance(schema_id, int) else "guids"
            if entry := await self._get(f"schemas/{kind}/{schema_id}"):
                self._schemas[schema_id] = await self._parse(schema_id, entry)
            else:
                unknown.append(schema_id)
        # An id that is unknown today may be given out tomorrow, so that answer expires.
        now = monotonic()
        self._unknown = {known: kept for known, kept in self._unknown.items() if kept[1] > now} | {
            schema_id: (
                Schema(problem=f"the registry has no schema {schema_id}"),
                now + _RETRY_SECONDS,
            )
            for schema_id in unknown
        }

    async def _parse(self, schema_id: SchemaId, entry: _Entry) -> Schema:
        from fastavro.schema import SchemaParseException, UnknownType

        if entry.schema_type == "JSON":
            return Schema()
        if entry.schema_type != "AVRO":
            return Schema(problem=f"schema {schema_id} is {entry.schema_type}, not Avro or JSON")
        try:
            return Schema(await self._avro(entry, {}, set()))
        except (SchemaParseException, UnknownType, ValueError, KeyError, TypeError) as error:
            return Schema(problem=f"schema {schema_id} is not valid Avro: {error}")

    async def _avro(self, entry: _Entry, named: dict[str, Any], seen: set[str]) -> Any:
        from fastavro import parse_schema

        for reference in entry.references or ():
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in seen:
                seen.add(path)
                if referred := await self._get(f"{path}?deleted=true"):
                    await self._avro(referred, named, seen)
        return parse_schema(msgspec.json.decode(entry.schema), named)

    async def _get(self, path: str) -> _Entry | None:
        """None if the registry says that there is no such schema."""
        import aiohttp

        url = f"{self._config.url.rstrip('/')}/{path}"
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)) as session,
                session.get(url, headers=self._headers(), ssl=self._tls) as reply,
            ):
                body = await reply.read()
            if reply.ok:
                return msgspec.json.decode(body, type=_Entry)
            if reply.status == 404 and _error_code(body) == _SCHEMA_NOT_FOUND:
                return None
            refused = ", so check its credentials" if reply.status in (401, 403) else ""
            cause = f"it answered {reply.status} for /{path}{refused}"
        except TimeoutError:
            cause = f"it gave no answer in {_TIMEOUT_SECONDS} s"
        except (OSError, aiohttp.ClientError, msgspec.DecodeError) as error:
            cause = str(error)
        raise RegistryUnavailable(f"cannot use the schema registry at {self._config.url}: {cause}")

    def _headers(self) -> dict[str, str]:
        config = self._config
        if config.password:
            pair = f"{config.username}:{config.password.reveal()}"
            return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        if config.token:
            return {"Authorization": f"Bearer {''.join(config.token.reveal().split())}"}
        return {}


def _error_code(body: bytes) -> object:
    try:
        return msgspec.json.decode(body, type=dict).get("error_code")
    except msgspec.DecodeError:
        return None
