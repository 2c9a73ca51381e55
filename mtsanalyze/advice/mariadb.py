"""What only MariaDB has: its modes, its workers' queues, and the causes that its flags show."""

from mtsanalyze.advice import variables
from mtsanalyze.advice.situation import (
    APPLICATION,
    REPLICA,
    SOURCE,
    Advice,
    Situation,
    by_family,
    by_hand,
    listed,
    only_by_hand,
    table_names,
    tables_of,
)
from mtsanalyze.advice.variables import Setting
from mtsanalyze.mysql import server_versions, statements
from mtsanalyze.records import appliers
from mtsanalyze.records.appliers import OPTIMISTIC, PARALLEL_MODES
from mtsanalyze.records.settings import MOST_WORKERS
from mtsanalyze.records.summary import Cause, Step

_SAME_ENGINES = "First check that every table that is InnoDB on the source is InnoDB here too."
_CONVERT = (
    "Convert those that are MyISAM, Aria or MEMORY, with ENGINE=InnoDB. That copies a table and blocks its writers "
    "meanwhile, and then holds up each replica for as long. Afterwards a ROLLBACK undoes writes to it, and COUNT(*) "
    "has to count."
)
_SEQUENCE = "sequence"  # stands in for the engine of one
_CACHE = (
    "Each refill of its cache is logged as a write that cannot be rolled back, whatever its engine. ALTER SEQUENCE ... "
    "CACHE changes the size. The numbers that are cached are skipped at a restart or a failover, so gaps grow."
)
_TEMPORARY = "A write to a temporary table counts too. Under binlog_format=ROW those are not logged."


def run_threads(recommended: int, situation: Situation) -> list[Step]:
    """Gives the steps that leave a replica with the workers and the settings that were modelled."""
    too_many = situation.slower_from is not None and situation.present_workers >= situation.slower_from
    if recommended == 1 and not too_many:
        return [by_hand(REPLICA, f"Leave its threads as they are: {_in_this_mode(situation)}more would gain nothing.")]
    count = statements.number(recommended, 1, MOST_WORKERS)
    text = f"Run {count} workers."
    if situation.slower_from:
        text = f"Run {count} workers, and not many more: from {situation.slower_from} on, retries make it slower."
    if appliers.named(situation.applier).speculates:
        text += f" {_SAME_ENGINES}"
    changes = [Setting(variables.THREADS, count, text, at_least=not too_many), *_other_settings(situation)]
    if not variables.lacking(situation, changes):
        return [by_hand(REPLICA, f"Leave it as it is: its {situation.present_workers} workers are enough.")]
    return variables.on_replica(situation, changes)


def _in_this_mode(situation: Situation) -> str:
    mode = appliers.named(situation.applier).parallel_mode
    return f"in {mode} mode, " if mode else ""


def _other_settings(situation: Situation) -> list[Setting]:
    """The mode is named even where it is the default, since upgrades keep an older one."""
    mode = appliers.named(situation.applier).parallel_mode
    changes = []
    if mode and _has_modes(situation):
        changes.append(_mode(mode, "Schedule as was modelled."))
    if situation.settings.parallel_max_queued > server_versions.DEFAULT_MAX_QUEUED:
        changes.append(_max_queued(situation.settings.parallel_max_queued))
    return changes


def _has_modes(situation: Situation) -> bool:
    return situation.replica.numbers >= server_versions.MARIADB_HAS_MODES


def _mode(mode: str, text: str) -> Setting:
    return Setting(variables.PARALLEL_MODE, statements.keyword(mode, PARALLEL_MODES), text)


def _max_queued(size: int) -> Setting:
    value = statements.number(size, 0, server_versions.LARGEST_MAX_QUEUED)
    text = f"Let each worker queue {size / 2**20:.3g} MiB; the replica must have that much to spare for every worker."
    return Setting(variables.MAX_QUEUED, value, text, at_least=True)


def be_optimistic(situation: Situation) -> Advice:
    remedy = "Change slave_parallel_mode to optimistic."
    if not (situation.replica.is_mariadb and _has_modes(situation)):
        return only_by_hand(REPLICA, "Upgrade the replica to MariaDB 10.1 or later, which has optimistic mode.")
    setting = _mode(OPTIMISTIC, "Run transactions together although they may conflict, and retry those that do.")
    again = by_hand(REPLICA, "Then analyze again with --parallel-mode optimistic, for the number of workers to run.")
    return Advice(remedy, [by_hand(REPLICA, _SAME_ENGINES), *variables.on_replica(situation, [setting]), again])


def lengthen_queues(situation: Situation) -> Advice:
    size = server_versions.advised_max_queued(situation.settings.parallel_max_queued)
    remedy = f"Raise slave_parallel_max_queued to {size >> 20:,} MiB."
    if not situation.replica.is_mariadb:
        return only_by_hand(REPLICA, "Only a MariaDB replica has slave_parallel_max_queued.")
    return Advice(remedy, variables.on_replica(situation, [_max_queued(size)]))


def convert_to_innodb(cause: Cause, situation: Situation) -> Advice:
    """There is no statement, since the conversion locks a table for as long as it copies it."""
    names = table_names(cause)
    servers_own = [name for name in names if name.startswith("mysql.")]
    known = situation.definitions
    sequences = [name for name in names if name in known and known[name].engine == _SEQUENCE]
    suspects = [name for name in names if not name.startswith("mysql.") and name not in sequences]
    cache = f"Give the sequence {by_family(sequences)} a larger CACHE, such as a hundred times what it has."
    if sequences and not suspects:
        return only_by_hand(SOURCE, cache, _CACHE)
    if not suspects and servers_own:
        return only_by_hand(SOURCE, f"Write {listed(servers_own)} less often: the server's tables keep their engine.")
    if not suspects:
        find = "Find the tables of these transactions that are not InnoDB, and convert them."
        return only_by_hand(SOURCE, find, _TEMPORARY, _CONVERT)
    look = (
        f"Look up {by_family(suspects)} in information_schema.tables. Leave a table alone if it is InnoDB, and give a "
        "SEQUENCE a larger CACHE instead."
    )
    texts = [look, _CONVERT, cache, _CACHE] if sequences else [look, _CONVERT]
    return Advice(f"Convert {by_family(suspects)} to InnoDB.", [by_hand(SOURCE, text) for text in texts])


def ignore_lock_waits(cause: Cause, _: Situation) -> Advice:
    return only_by_hand(
        APPLICATION,
        f"Stop the transactions that write {tables_of(cause)} from waiting for locks on the source.",
        "The log shows no row that they share, so look for SELECT ... FOR UPDATE, gap locks and foreign keys. A "
        "replica in aggressive mode ignores such waits: `mtsanalyze whatif` says what that gains.",
    )


def allow_parallel(cause: Cause, _: Situation) -> Advice:
    return only_by_hand(
        APPLICATION,
        f"Stop setting skip_parallel_replication in the sessions that write {tables_of(cause)}.",
        "Find out first why it was set: it is meant for transactions that are known to conflict on the replica.",
    )
