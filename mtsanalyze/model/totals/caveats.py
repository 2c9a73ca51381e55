"""What in these figures is only an estimate or a bound, and what would make it exact."""

from collections.abc import Iterable, Iterator, Mapping

from mtsanalyze.model.causes.working import HIDDEN_KEYS
from mtsanalyze.model.totals.counted import COMMIT_GROUPS
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.mysql.server_versions import HAS_CHANGE_STREAM_APPLIER, mysql_version
from mtsanalyze.records import appliers
from mtsanalyze.records.settings import DATABASE, OLD_COMMIT_ORDER, WRITESET, Source

_DOUBTS = HIDDEN_KEYS | {
    "collation": "have keys whose collation was approximated, as all are but for ASCII and binary ones"
}


def notes(tally: Tally, model: Model, source: Source, assumed_one_client: bool) -> Iterator[str]:
    census = tally.census
    if (unclocked := census.barriers.get("no-clock")) and model.replica.scheduler != DATABASE:
        yield (
            f"{unclocked:,.0f} transactions have no logical clock (5.6 or older), so LOGICAL_CLOCK would apply them "
            "serially. Try --scheduler database, or --as-if writeset."
        )
    if not all(appliers.named(applier).cluster for applier in census.appliers):
        yield from on_members(sorted(census.member_of))
    elif not source.recomputes:  # a group's relay log, read as it is
        return
    yield from (note.format(count=f"{count:,.0f}") for note, count in census.notes.items() if count)
    if source.cluster or not model.whole_curves:
        yield from recomputed_notes(source, census.doubts, assumed_one_client)
    elif census.clocks.keys() - {COMMIT_GROUPS}:
        yield from recomputed_notes(Source(WRITESET), census.doubts, assumed_one_client)
    elif census.clocks:
        yield "MariaDB has no write sets. The JSON's tracking policies are only a rough guide to what MySQL would do."


def on_change_stream_applier(versions: Iterable[str]) -> list[str]:
    """`versions` are those of the sources and the replicas, as far as they are known."""
    if not any(mysql_version(version) >= HAS_CHANGE_STREAM_APPLIER for version in versions):
        return []
    return [
        "MySQL 26.7 and later also have the Change Stream Applier, which is not modelled. These figures hold for a "
        "channel with APPLIER_VERSION = 1, the default."
    ]


def on_members(clusters: Iterable[str]) -> Iterator[str]:
    """These are for logs that show a cluster, and were modelled as they are."""
    for cluster in clusters:
        yield (
            f"A member of {appliers.named(cluster).cluster} wrote these logs. What they record describes an "
            f"asynchronous replica of it; the other members go by their certifier. For those, add "
            f"--as-if {cluster}."
        )


def recomputed_notes(source: Source, doubts: Mapping[str, int], assumed_one_client: bool) -> Iterator[str]:
    if source.as_if == OLD_COMMIT_ORDER:
        yield (
            "No log marks its commit groups, so these are inferred: "
            "the figures are an upper bound for OLD_COMMIT_ORDER."
        )
        doubts = {}
    elif not source.recomputes:
        return
    for doubt, count in sorted(doubts.items()):
        kind = "an estimate" if doubt == "collation" else "an upper bound"
        yield f"Recomputed parallelism is {kind}: {count:,.0f} transactions {_DOUBTS[doubt]}."
    if assumed_one_client:
        yield (
            "COMMIT_ORDER cannot be recovered from a WRITESET log, or from one without a clock. "
            f"Where the tracker falls back on it, one client is assumed; a COMMIT_ORDER log makes {WRITESET} exact."
        )


def warnings(tally: Tally) -> Iterator[str]:
    if tally.count("filtered_out") == tally.count("transactions") > 0:
        yield "the --replicate-* filters leave no transaction to apply. Check their names; case counts."
    if count := tally.census.barriers.get("invalid"):
        yield (
            f"{count:,.0f} transactions have a last_committed that is not below their sequence_number. They count as "
            "barriers; a replica before 9.x would stop there with error 1755."
        )
