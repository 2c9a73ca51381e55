"""What a replica does with the transactions: functions on arrays, with no I/O.

The model has these steps, and each imports only those before it:

1. `clocks` gives each transaction its timestamps and its conflicts, as logged or from a tracker that is run again.
2. `piece` cuts a stream into pieces that fit in memory.
3. `replica` prices each transaction's work, and simulates a scheduler on it.
4. `causes` blames each wait on a cause and a table, and finds the fixes that are worth making.
5. `appliers` has each product's scheduler, with its own causes, fixes, limits and words.
6. `totals` measures a piece in all these ways, and turns the sums over pieces into findings.
"""
