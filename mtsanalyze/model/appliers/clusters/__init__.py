"""The members of a group and of a Galera cluster, which go by a certifier and not by the timestamps of a log."""
