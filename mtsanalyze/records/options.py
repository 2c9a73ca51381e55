"""The options that several commands take, and the Spark data source too.

An option is declared under the name of the keyword that takes its value, in a command or in a `Group`. One that is not
given is left out, so that the defaults stay the library's.
"""

import getpass
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mtsanalyze.records.settings import SCHEDULERS, Cluster, Filters, Input, Login, Measurement, Range, Replica, Source
from mtsanalyze.support import files
from mtsanalyze.support import values as v


@dataclass(frozen=True)
class Option:
    name: str
    metavar: str  # empty for a flag
    parse: Callable[[str], Any]
    help: str
    repeatable: bool = False
    negatable: bool = False

    @property
    def key(self) -> str:
        """Return its name as a keyword, which is how typer and the data source know it."""
        return self.name.replace("-", "_")


def flag(name: str, help: str, negatable: bool = False) -> Option:
    return Option(name, "", v.flag, help, negatable=negatable)


class Group:
    """A group is a set of options whose values `make` turns into one, such as a `Range`."""

    def __init__(self, make: Callable[..., Any], /, **members: "Option | Group") -> None:
        self._make = make
        self._members = members

    def plus(self, **members: "Option | Group") -> "Group":
        return Group(self._make, **self._members, **members)

    def options(self) -> Iterator[Option]:
        for member in self._members.values():
            yield from member.options() if isinstance(member, Group) else [member]

    def value(self, given: Mapping[str, Any]) -> Any:
        keywords = {}
        for keyword, member in self._members.items():
            value = member.value(given) if isinstance(member, Group) else given.get(member.key)
            if value is not None:
                keywords[keyword] = value
        return self._make(**keywords)


def output_format(*choices: str) -> Option:
    return Option("format", "|".join(choices), v.choice(*choices), f"The form of the output [default: {choices[0]}].")


def _replica_status(given: str | None = None) -> str | None:
    if given is None or "_log_pos" in given.lower():  # pasted in place of a file's name
        return given
    if given == "-" and sys.stdin and sys.stdin.isatty():
        print("Paste the output of SHOW REPLICA STATUS, then press Ctrl-D.", file=sys.stderr)
    return files.to_text(files.read_small(given, "the replica status", 1 << 24))


def _server_ids(name: str, help: str) -> Group:
    def joined(lists: Sequence[list[int]] = ()) -> list[int] | None:
        return list(itertools.chain.from_iterable(lists)) or None

    return Group(joined, lists=Option(name, "N", v.wholes, help, repeatable=True))


def _login(ask: bool = False, **fields: Any) -> Login:
    return Login(getpass.getpass("Enter password: ") if ask else None, **fields)


def _filter(rule: str) -> Option:
    name = f"replicate-{rule.replace('_', '-')}"
    return Option(name, "NAME", str, "As the replica's option of this name.", repeatable=True)


def _measurement(text: str) -> Measurement:
    workers, _, pace = text.lower().partition("=")
    try:
        if pace.rstrip().endswith(("/s", "tps")):
            return Measurement(v.whole(workers), rate=v.rate(pace))
        return Measurement(v.whole(workers), seconds=v.seconds(pace))
    except ValueError:
        raise ValueError("W=SECONDS or W=RATE/s, such as 8=95 or 8=1200/s") from None


def _cluster(conf: Sequence[tuple[str, str]] = (), **fields: Any) -> Cluster:
    return Cluster(conf=dict(conf), **fields)


VERBOSE = flag("verbose", "Show Spark's log, and where a fault of ours arose.")
TABLE_OR_JSON = output_format("table", "json")
HTML = Option("html", "FILE", v.path, "Write a self-contained HTML page.")
MAX_LAG = Option("max-lag", "SECONDS", v.seconds, "The lag that is acceptable [default: 10].")
ACCEPT = Option("accept", "ID", str, "A finding that is known and accepted, and is not to lead.", repeatable=True)
SAVE_CALIBRATION = Option("save-calibration", "FILE", v.path, "Save the calibration, for other logs of this system.")
STREAM = Option("stream", "NAME", str, "Only this stream.")
CHECKPOINT_GROUP = Option("checkpoint-group", "N", v.whole, "replica_checkpoint_group [default: 512].")
REPLICA_STATUS = Group(
    _replica_status,
    given=Option("replica-status", "FILE", v.path, "Start where SHOW REPLICA STATUS stands; - is standard input."),
)
PARALLEL_MODE = Option(
    "parallel-mode", "MODE", v.keyword, "MariaDB's minimal, conservative, optimistic or aggressive [default: its own]."
)
RANGE = Group(
    Range,
    start_datetime=Option("start-datetime", "TIME", v.moment, "From this commit time on; local unless it has a zone."),
    stop_datetime=Option("stop-datetime", "TIME", v.moment, "Up to, but not including, this commit time."),
    start_position=Option("start-position", "[FILE:]POS", str, "From this offset of the first log, or of FILE."),
    stop_position=Option("stop-position", "[FILE:]POS", str, "Up to this offset of the last log, or of FILE."),
    include_gtids=Option("include-gtids", "SET", str, "Only these GTIDs."),
    exclude_gtids=Option("exclude-gtids", "SET", str, "All but these GTIDs."),
    server_ids=_server_ids("server-id", "Only transactions that began on this server."),
    exclude_server_ids=_server_ids("exclude-server-id", "Leave out those that began on this server."),
    stream=STREAM,
    replica_status=REPLICA_STATUS,
)
LOGIN = Group(
    _login,
    ask=flag("password", "Ask for the password of a mysql:// path."),
    defaults_file=Option("defaults-file", "FILE", v.path, "Read only this option file [default: the mysql client's]."),
    login_path=Option("login-path", "NAME", str, "A login that mysql_config_editor has saved."),
    enable_cleartext_plugin=flag("enable-cleartext-plugin", "Let a PAM, LDAP or IAM login have the plain password."),
    ssl_mode=Option("ssl-mode", "MODE", str, "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY."),
    ssl_ca=Option("ssl-ca", "FILE", v.path, "The certificate authority to trust."),
    ssl_capath=Option("ssl-capath", "DIR", v.path, "A folder of certificate authorities to trust."),
    ssl_cert=Option("ssl-cert", "FILE", v.path, "The client's certificate."),
    ssl_key=Option("ssl-key", "FILE", v.path, "The client's key."),
    timeout=Option("timeout", "SECONDS", v.seconds, "How long a server may stay silent [default: 30]."),
)
INPUT = Group(
    Input,
    keyring=Option("keyring", "FILE", v.path, "The keyring of encrypted logs."),
    schema=Option("schema", "PATH", v.path, "`mysqldump --no-data` or SHOW CREATE TABLE output, or a mydumper folder."),
    skip_damaged=flag("skip-damaged", "Go on past damage and archived objects, and say what was left out."),
    verify_checksums=flag("verify-checksums", "Verify each event's checksum [default: on].", negatable=True),
    show_values=flag("show-values", "Show the key values that transactions conflict on."),
    max_read_rate=Option("max-read-rate", "BYTES", v.size, "Read no more than this each second, such as 50M."),
    page_cache=flag("page-cache", "Read through the page cache [default: on].", negatable=True),
    temp_dir=Option("temp-dir", "DIR", v.path, "Where temporary files go."),
    login=LOGIN,
)
REPLICA = Group(
    Replica,
    max_workers=Option("max-workers", "N", v.whole, "The most workers to recommend [default: 32]."),
    preserve_commit_order=flag("preserve-commit-order", "replica_preserve_commit_order [default: on].", negatable=True),
    scheduler=Option(
        "scheduler", "|".join(SCHEDULERS), v.choice(*SCHEDULERS), "replica_parallel_type [default: logical-clock]."
    ),
    checkpoint_group=CHECKPOINT_GROUP,
    pending_jobs_size_max=Option(
        "pending-jobs-size-max", "BYTES", v.size, "replica_pending_jobs_size_max [default: 128M]."
    ),
    parallel_mode=PARALLEL_MODE,
    parallel_max_queued=Option(
        "parallel-max-queued", "BYTES", v.size, "MariaDB's slave_parallel_max_queued [default: 128K]."
    ),
    version=Option("replica-version", "VERSION", str, "The replica's version, for the steps [default: the source's]."),
    platform=Option("platform", "NAME", v.keyword, "self-managed (the default), rds, aurora, cloud-sql or azure."),
    cores=Option("replica-cores", "N", v.whole, "The cores of a replica that is bound by CPU."),
    filters=Group(Filters, **{rule: _filter(rule) for rule in vars(Filters())}),
)
CALIBRATED_REPLICA = REPLICA.plus(
    measured=Option(
        "measured",
        "W=SECONDS",
        _measurement,
        "A replica with W workers took so long over these logs; or W=RATE/s.",
        repeatable=True,
    ),
    log=Option("replica-log", "PATH", v.path, "Learn the costs from the replica's own binary logs.", repeatable=True),
    log_workers=Option("replica-workers", "N", v.whole, "The workers that wrote --replica-log [default: as it shows]."),
    calibration=Option("calibration", "FILE", v.path, "Use a saved calibration."),
)
REPLICA_CURVE = CALIBRATED_REPLICA.plus(
    workers=Option("workers", "1,2,4,...", v.wholes, "The curve's worker counts [default: powers of two to 1024].")
)
TRACKER = Group(
    Source,
    alter=Option("alter", "FILE", v.path, "Recompute last_committed as if this DDL had been run on --schema first."),
    history_size=Option(
        "history-size", "N", v.whole, "binlog_transaction_dependency_history_size [default: the server's]."
    ),
    version=Option(
        "as-if-version", "VERSION", v.version, "Follow this server version's tracker, such as 8.4 [default: the log's]."
    ),
)
SOURCE = TRACKER.plus(
    as_if=Option(
        "as-if",
        "POLICY",
        v.keyword,
        "Recompute last_committed: writeset, writeset-session or old-commit-order; or group-replication or galera, "
        "for the members of such a cluster.",
    )
)
TRACKER_OR_CLUSTER = TRACKER.plus(
    as_if=Option("as-if", "CLUSTER", v.keyword, "Model a member of a cluster: group-replication or galera.")
)
CLUSTER = Group(
    _cluster,
    master=Option("master", "URL", str, "A Spark cluster, such as spark://host:7077 [default: local mode]."),
    remote=Option("remote", "URL", str, "A Spark Connect server, such as sc://host:15002."),
    conf=Option("conf", "NAME=VALUE", v.setting, "A Spark setting.", repeatable=True),
    cores=Option("cores", "N", v.whole, "Use no more cores than this."),
    verbose=VERBOSE,
)
