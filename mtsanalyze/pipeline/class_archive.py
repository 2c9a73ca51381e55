from pathlib import Path


def java_command(java: Path, spark_home: Path, flags: list[str]) -> list[str]:
    return [str(java), *flags, "-cp", str(spark_home / "jars" / "*")]
