"""Following steps as people do, and seeing what that changed."""

import itertools
import re
import subprocess

from benchmarks.servers import MARIADB

# These move by themselves.
_RESTLESS = re.compile("gtid_(executed|owned|purged|binlog|current|slave_pos)|timestamp|innodb_buffer_pool_dump")


def statements_of(steps):
    return [step.sql for step in steps if step.sql]


def client(server, program, *arguments, typed=None):
    login = ["--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot"]
    return subprocess.run([server.program(program), *login, *arguments], input=typed, capture_output=True, text=True)


def paste(steps, **servers):
    """Each server's statements go whole into a client that goes on after an error. Gives the errors' numbers."""
    errors = []
    for on, block in itertools.groupby((step for step in steps if step.sql), lambda step: step.on):
        ran = client(servers[on], "mysql", "--force", typed="".join(f"{step.sql};\n" for step in block))
        assert ran.returncode == 0, ran.stderr
        errors += map(int, re.findall(r"^ERROR (\d+)", ran.stderr, re.MULTILINE))
    return errors


def channels(server):
    rows = server.run("SHOW ALL SLAVES STATUS" if server.version == MARIADB else server.spell("SHOW REPLICA STATUS"))
    rows = [{name.replace("Slave", "Replica").replace("Master", "Source"): row[name] for name in row} for row in rows]
    return {row.get("Channel_Name") or row.get("Connection_name") or "": row for row in rows}


def state(server):
    """All that a step could harm: the variables, what is persisted, the threads, and each table with its rows."""
    rows = server.run("SHOW GLOBAL VARIABLES")
    found = {row["Variable_name"].replace("slave_", "replica_"): row["Value"] for row in rows}
    found = {name: value for name, value in found.items() if not _RESTLESS.match(name.replace("replica_", "slave_"))}
    if server.version.startswith(("8", "9")):
        for row in server.run("SELECT VARIABLE_NAME, VARIABLE_VALUE FROM performance_schema.persisted_variables"):
            name = row["VARIABLE_NAME"].replace("slave_", "replica_")
            # Persisting what it has changes nothing.
            if row["VARIABLE_VALUE"] != found[name]:
                found[f"persisted {name}"] = row["VARIABLE_VALUE"]
    for name, row in channels(server).items():
        found[f"channel {name}"] = row["Replica_IO_Running"], row["Replica_SQL_Running"], row["Until_Condition"]
    tables = server.run(
        "SELECT table_schema AS db, table_name AS name FROM information_schema.tables "
        "WHERE table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')"
    )
    for table in tables:
        quoted = ".".join("`" + part.replace("`", "``") + "`" for part in (table["db"], table["name"]))
        found[f"table {table['name']}"] = server.run(f"SHOW CREATE TABLE {quoted}")[0]["Create Table"]
        found[f"rows {table['name']}"] = sorted(map(repr, server.run(f"SELECT * FROM {quoted}")))
    return found


def changes(before, server):
    after = state(server)
    return {name: after.get(name) for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
