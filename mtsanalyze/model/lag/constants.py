"""These are the numbers by which lag is judged. Times are seconds, unless they are written with SECOND."""

SECOND = 1_000_000  # a log's times are in microseconds
TINY = 1e-12  # it keeps a divisor above zero

# These tell a delay or a clock from lag.
DELAY_ROUNDING = 2 * SECOND  # a delayed replica rounds a commit time up, and then sleeps for whole seconds
CLOCK_STEP = SECOND  # commits of one server are never out of order by so much, and NTP slews smaller errors
ONE_LEVEL = SECOND // 20  # an idle applier's lag varies by less
LEAST_LASTING = 3 * SECOND  # a level that is kept for less may be chance
LONG_LASTING = 60 * SECOND  # one that is kept for this long is none, however long the log is
OFTEN = 0.1  # of the periods, in which the lag must come back to its level
CREEP = SECOND // 100  # the lag of a delayed heartbeat drifts by more, since the applier sleeps whole seconds
LEAST_LEVEL_RUN = 5  # transactions that keep a new level of lag, where a backlog would have shrunk
PAUSE = SECOND // 10  # a rise of the lag from one transaction to the next, as a delay's sleep makes it
PAUSING_SECONDS = 0.3  # of the source's seconds begin with a pause under a delay,
FAR_MORE_PAUSES = 5  # and that is so many times as often as within a second
MATERIAL_FLOOR = 0.1  # of --max-lag: a lower floor is not worth reading the logs again

# These tell what one transaction's time went into.
BIG_OVER_MEDIAN = 10  # it is less than a cause needs, since here the transaction was seen to hold the replica
COLD_ROW = 0.02  # no disk takes longer to find a row by its key
EXPENSIVE_ROW = 0.0005  # a row in memory takes a few hundredths of this
SCANNED_ROW = 0.00005  # below this, changing the rows explains the time as well as finding them
LEAST_SCAN = 0.005  # a commit alone may take this long
LEAST_STALL = 0.5  # a busy host pauses for less
SLOWER = 5  # a replica may take this many times what the source took, for want of cache alone
OUTLIER = 20  # times what like transactions take, which no cache explains
LEAST_PEERS = 3  # fewer like transactions show nothing usual
RECENT = 64  # no more transactions than these commit together

# These tell why ordinary transactions fell behind.
LEAST_SLICE = 0.5  # a shorter slice of time has too few transactions to judge
LEAST_HEALTHY = 20  # transactions that found the applier idle, for their median to be the usual cost
LEAST_USUAL = 0.0002  # for a transaction; less is the doing of two clocks
SOON = 0.1  # this quantile of the gaps between transactions falls within the last one's fsync
SLOW = 2.0  # times the usual cost, which is well beyond the model's error
IDLE = 0.75  # of the workers that the timestamps allow: if fewer were used, something else held them back
LEAST_TO_JUDGE = 3  # transactions of a slice, for their threads to show how many workers were used
LEAST_WAITING = 0.25  # of the time that is left with all the workers, for the waits to be a reason
STARVED = 0.25  # seconds without work for each second of work, from which the applier is not to blame
FEW_WORKERS = 16  # a log may show fewer than a replica has, so at least this many are reckoned with

# These tell what changed.
LOW_LAG = 0.05  # of --max-lag: the lag begins to build up from here
CALM_SECONDS = 600  # before an incident, with which it is compared,
CALM_ROWS = 100_000  # or so many transactions, if that is less
LEAST_CALM = 1.0  # a shorter time shows no rates
BATCH_ROWS = 20  # of one table; a request seldom changes as many
RISEN = 2  # times its calm rate, for a kind of transaction to be listed
NEW = 10  # and for it to count as new
LEAST_RUN = 3  # like transactions, or pauses that end in them
LEAST_SMALL_RUN = 100  # like transactions that are no batches
CHANCE = 0.001  # pauses that end in one kind point at it if that is less likely than this
MOST_KINDS = 8  # of one stretch, by the applier's time

# These tell channels and restarts apart.
OVERTAKEN = SECOND // 2  # two origins of one channel are never out of order by so much
ROUNDS_AFTER_RESTART = 4  # each worker must have had a chance to show itself again
FINISHED = 60 * SECOND  # a channel that has been silent for this long, and for longer than its lag, is not behind

# These rank an incident's reasons, and bound the work of that.
SEEN_RISING = 0.25  # of its peak: if less built up in these logs, it began before them
MOSTLY = 2 / 3  # of the slow work, for one table to be named
MOST_TABLES = 20  # of one reason in one stretch; the others are too small to be listed
MOST_RESTARTS = 50  # in a piece; more are new thread ids from statements
MOST_POINTS = 600  # of the chart
MOST_RATES = 120  # periods of the chart of writes
MOST_CHARTED = 3  # tables
DRAWN_BEFORE = 8  # transactions of a timeline, before the one to blame
DRAWN_AFTER = 56  # and from it on: together, so many bars fit across a page
