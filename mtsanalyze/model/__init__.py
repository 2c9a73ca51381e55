"""What a replica does with the transactions: functions on arrays, with no I/O."""
