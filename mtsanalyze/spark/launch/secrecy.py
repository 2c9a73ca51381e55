"""Finds out whether Spark would carry a task, and the keyring's keys in it, over a network in the clear.

Spark's docs/security.md names the settings. We cannot turn them on, since a cluster's daemons must share the secret.
"""

from typing import Any

from mtsanalyze.spark.launch.settings import LOOPBACK_NAMES, Master

_CIPHERS = ("spark.network.crypto.enabled", "spark.authenticate.enableSaslEncryption")
_OR_READ_HERE = "or read the encrypted logs with a local Spark"


def exposure_on_cluster(session: Any) -> str | None:
    """Returns the refusal, unless the executors are on the driver's machine or what they are sent is encrypted."""

    def is_on(name: str) -> bool:
        return _setting(session, name).strip().lower() == "true"

    is_encrypted = is_on("spark.ssl.rpc.enabled") or (is_on("spark.authenticate") and any(map(is_on, _CIPHERS)))
    if is_encrypted or Master(_setting(session, "spark.master")).is_local:
        return None
    return (
        "the keyring's keys would travel to Spark's executors in the clear. Set spark.authenticate=true and "
        f"spark.network.crypto.enabled=true, on a standalone cluster with its secret, {_OR_READ_HERE}."
    )


def exposure(session: Any) -> str | None:
    """Does the same for tasks that are made in this process, which may first have to reach a Spark Connect server."""
    if type(session).__module__.startswith("pyspark.sql.connect"):
        client = session.client
        if not (client.host in LOOPBACK_NAMES or client._builder.secure):
            return (
                "the keyring's keys would travel to the Spark Connect server in the clear. "
                f"Add /;use_ssl=true to its address, {_OR_READ_HERE}."
            )
    return exposure_on_cluster(session)


def _setting(session: Any, name: str) -> str:
    from pyspark.errors import PySparkException

    try:
        return str(session.conf.get(name, ""))
    except PySparkException:  # A managed service may not show it.
        return ""
