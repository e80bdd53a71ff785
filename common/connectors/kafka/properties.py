"""A table's `properties.*`, in the spelling of Kafka's Java client or of librdkafka, as settings for librdkafka."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tailrace.common.config import WORKING_FOLDER, Config
from tailrace.common.connectors.kafka import settings
from tailrace.common.errors import SqlError
from tailrace.common.options import Option, boolean, integer, one_of

PREFIX = "properties."

_RESET = Option(
    f"{PREFIX}auto.offset.reset", one_of("earliest", "latest", "none"), "none", "Where to go if an offset is missing."
)
_TIMEOUT = Option(f"{PREFIX}default.api.timeout.ms", integer(1, 2**31 - 1), 10_000, "The wait for an answer.")
_TRANSACTION_TIMEOUT = Option(f"{PREFIX}transaction.timeout.ms", integer(1_000, 2**31 - 1), 300_000, "")
_COMMITS = Option(f"{PREFIX}commit.offsets.on.checkpoint", boolean, True, "")
_ISOLATION = Option(f"{PREFIX}isolation.level", one_of("read_committed", "read_uncommitted"), "read_committed", "")
_LARGEST = Option(f"{PREFIX}message.max.bytes", integer(1_000, 10**9), 1 << 20, "", f"{PREFIX}max.request.size")
_DELIVERY = Option(f"{PREFIX}delivery.timeout.ms", integer(1, 2**31 - 1), 120_000, "", f"{PREFIX}message.timeout.ms")

_RENAMED = {
    "client.id.prefix": "client.id",
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
    "ssl.truststore.certificates": "ssl.ca.pem",
}
_NOT_PASSED_ON = re.compile(
    # Those that are read above, or that the connector sets itself.
    r"auto\.offset\.reset|default\.api\.timeout\.ms|(transaction|delivery|message)\.timeout\.ms|max\.request\.size"
    r"|commit\.offsets\.on\.checkpoint|group\.id|transactional\.id|enable\.auto\.commit|isolation\.level"
    # Those that tune only the Java client, or the membership of a group, which the connector never joins.
    r"|(key|value)\.(de)?serializer|max\.poll\..*|max\.block\.ms|buffer\.memory|(send|receive)\.buffer\.bytes"
    r"|partition\.assignment\.strategy|register\.(consumer|producer)\.metrics|metrics?\..*|flink\..*"
    r"|ssl\.(protocol|enabled\.protocols|truststore\.password)"
)
_LOGIN_SETTINGS = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": "sasl.oauthbearer.client.id",
    "clientSecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
}
_LOGIN_OPTION = r"""\s+(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"""
_WEAKENING = {"acks", "request.required.acks", "retries", "enable.idempotence", "max.in.flight.requests.per.connection"}


class Properties:
    def __init__(self, options: Mapping[str, str], config: Config) -> None:
        self.servers = settings.SERVERS.require(options)
        self.group = settings.GROUP.read(options)
        self.commits_offsets = bool(self.group) and _COMMITS.read(options)
        self.reset = _RESET.read(options)
        self.reads_committed = _ISOLATION.read(options) == "read_committed"
        self.timeout_s = _TIMEOUT.read(options) / 1000
        self.transaction_timeout_ms = _TRANSACTION_TIMEOUT.read(options)
        self.delivery_timeout_ms = _DELIVERY.read(options)
        self.largest_message = _LARGEST.read(options)
        given = {name.removeprefix(PREFIX): value for name, value in options.items() if name.startswith(PREFIX)}
        self._given = {"client.id": "tailrace", "log_level": 0, "reconnect.backoff.max.ms": 1_000}
        self._given |= _translated(given, Path(WORKING_FOLDER.read(config)))

    def for_admin(self) -> dict[str, Any]:
        return {name: value for name, value in self._given.items() if name not in _WEAKENING}

    def for_consumer(self) -> dict[str, Any]:
        return {
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,  # By default it rests for a second whenever its queue has been full.
            "queued.max.messages.kbytes": 32 << 10,
            **self.for_admin(),
            "group.id": self.group or "tailrace",
            "isolation.level": "read_committed" if self.reads_committed else "read_uncommitted",
            "allow.auto.create.topics": False,
            "auto.offset.reset": "error",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
        }

    def for_producer(self, transactional_id: str = "") -> dict[str, Any]:
        delivery_ms = self.delivery_timeout_ms
        if transactional_id:
            delivery_ms = min(delivery_ms, self.transaction_timeout_ms)
            own = {"transactional.id": transactional_id, "transaction.timeout.ms": self.transaction_timeout_ms}
            chosen = self.for_admin() | own
        else:
            chosen = {"enable.idempotence": not _WEAKENING & self._given.keys(), **self._given}
        return {
            "partitioner": "murmur2_random",  # As in Java, so that a key has the same partition with either client.
            **chosen,
            "message.timeout.ms": delivery_ms,
            "message.max.bytes": self.largest_message,
            "queue.buffering.max.messages": 2**31 - 1,  # The connector bounds the queue itself.
            "queue.buffering.max.kbytes": 2**31 - 1,
            "delivery.report.only.error": True,
        }


def _translated(given: Mapping[str, str], folder: Path) -> dict[str, str]:
    own = {_RENAMED.get(name, name): value for name, value in given.items() if not _NOT_PASSED_ON.fullmatch(name)}
    own |= {name: str(folder / path) for name, path in own.items() if re.fullmatch(r"ssl\..*\.location", name)}
    if own.get("ssl.endpoint.identification.algorithm") == "":
        own["ssl.endpoint.identification.algorithm"] = "none"
    if (login := own.pop("sasl.jaas.config", None)) is not None:
        own |= _login(login)
    if "sasl.oauthbearer.token.endpoint.url" in own:
        own.pop("sasl.login.callback.handler.class", None)
        own.setdefault("sasl.oauthbearer.method", "oidc")

    kinds = {store: own.pop(f"ssl.{store}.type", "").upper() for store in ("truststore", "keystore")}
    for store, targets in (("truststore", ["ca"]), ("keystore", ["certificate", "key"])):
        path = own.get(f"ssl.{store}.location", "")
        if path and (kinds[store] == "PEM" or path.endswith((".pem", ".crt"))):
            own |= {f"ssl.{target}.location": path for target in targets}
            del own[f"ssl.{store}.location"]
        elif path and store == "truststore":
            raise SqlError(
                f"The '{PREFIX}ssl.truststore.location' must be a PEM file: Java's own stores cannot be read.",
                f"Convert it with: keytool -list -rfc -keystore {path} > ca.pem",
            )
        elif path and (kinds[store] == "JKS" or path.endswith(".jks")):
            raise SqlError(
                f"The '{PREFIX}ssl.keystore.location' must be a PEM or PKCS12 file: JKS cannot be read.",
                f"Convert it with: keytool -importkeystore -srckeystore {path} -destkeystore keys.p12",
            )
    return own


def _login(jaas: str) -> dict[str, str]:
    """The text holds a password, so errors do not quote it."""
    module = r"[\w.]*(?:Plain|Scram|OAuthBearer)LoginModule\s+\w+"
    if not (match := re.fullmatch(rf"\s*{module}((?:{_LOGIN_OPTION})*)\s*;?\s*", jaas, re.DOTALL)):
        raise SqlError(
            f"The option '{PREFIX}sasl.jaas.config' is not a login for PLAIN, SCRAM or OAUTHBEARER.",
            'Write it as: org.apache.kafka.common.security.plain.PlainLoginModule required username="…" password="…";',
        )
    values = {name: "".join(spellings) for name, *spellings in re.findall(_LOGIN_OPTION, match[1], re.DOTALL)}
    return {own: re.sub(r"\\(.)", r"\1", values[name]) for name, own in _LOGIN_SETTINGS.items() if name in values}
