"""Changing the applier of a group's secondaries, and of a Galera cluster's nodes."""

from collections.abc import Sequence

from mtsanalyze.advice import platforms, variables
from mtsanalyze.advice.situation import REPLICA, SOURCE, Advice, Situation, by_hand, only_by_hand
from mtsanalyze.advice.variables import Setting
from mtsanalyze.mysql import server_versions, statements
from mtsanalyze.records import appliers
from mtsanalyze.records.summary import Cause, Step

MOST_GALERA_THREADS = 512

_REJOIN = (
    "A member takes that up only when it joins the group. So take one secondary at a time out of the group and back "
    "in, never the primary, and only while all members are ONLINE and the group can spare one. Take its readers away "
    "first, see that group_replication_bootstrap_group is OFF, and wait until it is ONLINE before you go on."
)


def on_members(situation: Situation, settings: Sequence[Setting]) -> list[Step]:
    """A group's applier cannot be restarted by itself."""
    member = situation.replica
    steps = [] if platforms.is_managed(situation) or not member.is_known else variables.raised(member, settings)
    change = f"Every member needs {variables.in_words(member, settings)}."
    return [*steps, by_hand(REPLICA, f"{change} {_REJOIN}")]


def run_threads(recommended: int, situation: Situation) -> list[Step]:
    """Galera's threads start at once."""
    node = situation.replica
    count = statements.number(min(recommended, MOST_GALERA_THREADS), 1, MOST_GALERA_THREADS)
    text = f"Run {count} applier threads on every node, unless it has more. Nothing has to be stopped."
    if node.is_mariadb and not platforms.is_managed(situation):
        return variables.at_once(REPLICA, node, [Setting("wsrep_slave_threads", count, text, at_least=True)])
    name = "wsrep_applier_threads" if node.has(server_versions.SAYS_REPLICA) else "wsrep_slave_threads"
    return [by_hand(REPLICA, f"{text} The variable is {name}: set it globally, and in the option file.")]


def only_for_replicas(situation: Situation) -> list[Step]:
    """Warns where a member's log was modelled for an asynchronous replica."""
    if not situation.member_of:
        return []
    cluster = appliers.named(situation.member_of).cluster or "a cluster"
    return [by_hand(REPLICA, f"These steps are for an asynchronous replica of {cluster}. For a member, use --as-if.")]


def apply_optimistically(_: Cause, __: Situation) -> Advice:
    return only_by_hand(
        REPLICA,
        "Set cert.optimistic_pa=yes in the wsrep_provider_options of every node.",
        "Try it under your own load first: applier threads can then conflict with each other over foreign and unique "
        "keys.",
    )


def leave_collection(_: Cause, __: Situation) -> Advice:
    return only_by_hand(REPLICA, "Nothing is to be done: every group does this, about once a minute.")


def inject_less(_: Cause, __: Situation) -> Advice:
    return only_by_hand(
        SOURCE,
        "Commit fewer empty transactions: a group's secondaries apply each one alone.",
        "They come from a channel into the group whose filters leave nothing of a transaction, or from setting "
        "gtid_next by hand.",
    )
