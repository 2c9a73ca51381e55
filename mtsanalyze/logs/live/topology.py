"""This asks the given servers which of them follows which. It connects to no address that one of them names."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mtsanalyze.logs.live import channels, sampling
from mtsanalyze.logs.live.account import SCHEME, Account, account_of
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.records.samples import Channel, Observation
from mtsanalyze.records.settings import AURORA, AZURE, CLOUD_SQL, RDS, SELF_MANAGED, Input
from mtsanalyze.support.errors import MtsError

_VARIABLES = ("server_id", "server_uuid", "hostname", "port", "log_bin", "aurora_version", "basedir", "version")


@dataclass
class Server:
    account: Account
    variables: dict[str, str] = field(default_factory=dict)  # empty if it could not be reached
    platform: str = SELF_MANAGED
    followers: list[int] = field(default_factory=list)  # the server_ids of its replicas
    observation: Observation | None = None  # of a replica
    problem: str | None = None  # why it is not known whether it is one

    @property
    def name(self) -> str:
        return self.account.label.removeprefix(SCHEME)

    @property
    def identity(self) -> tuple[str | None, ...]:
        """It is the same for two addresses of one server."""
        return tuple(map(self.variables.get, _VARIABLES)) if self.variables else (self.name,)

    @property
    def channels(self) -> list[Channel]:
        return self.observation.samples[-1].channels if self.observation else []


def look_at(url: str, input: Input, platform: str | None) -> Server:
    server = Server(account_of(url, input.login))
    try:
        with contextlib.closing(Connection(server.account)) as connection:
            server.variables = connection.variables(*_VARIABLES)
            server.platform = platform or platform_of(server.variables)
            server.followers = _followers(connection)
        server.observation = sampling.observe(url, input)
    except channels.NotAReplica:
        pass
    except MtsError as problem:
        server.problem = str(problem)
    return server


def platform_of(variables: dict[str, str]) -> str:
    signs = {
        AURORA: "aurora_version" in variables,
        RDS: variables["basedir"].startswith("/rdsdbbin/"),
        CLOUD_SQL: "-google" in variables["version"],
        AZURE: "-azure" in variables["version"],
    }
    return next(filter(signs.get, signs), SELF_MANAGED)


def _followers(connection: Connection) -> list[int]:
    """Each version knows one of the two statements, and both need REPLICATION SLAVE or more."""
    for statement in "SHOW REPLICAS", "SHOW SLAVE HOSTS":
        with contextlib.suppress(MtsError):
            return [int(row.get("Server_Id") or row["Server_id"]) for row in connection.query(statement)]
    return []


def source_of(channel: Channel, servers: Sequence[Server]) -> Server | None:
    """A replica may know its source by another address, so the address only decides where nothing else does."""
    if channel.source_uuid:
        same = [each for each in servers if each.variables.get("server_uuid") == channel.source_uuid]
    else:
        same = [each for each in servers if each.variables.get("server_id") == str(channel.source_server_id)]
    if len(same) == 1:
        return same[0]
    return next((each for each in servers if each.name == channel.source_address), None)


def others(servers: Sequence[Server]) -> Iterator[str]:
    """Name the servers that were heard of, and not given."""
    given = {each.variables.get("server_id") for each in servers}
    for server in servers:
        for channel in server.channels:
            if source_of(channel, servers) is None:
                yield f"{channel.source_address}, the source of {server.name}"
        for server_id in server.followers:
            if str(server_id) not in given:
                yield f"server_id {server_id}, a replica of {server.name}"
