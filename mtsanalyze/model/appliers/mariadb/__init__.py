"""MariaDB's parallel replication, in each slave_parallel_mode."""
