"""The numbers that are the model's own judgement. One that a server dictates stands beside the rule that uses it."""

# What counts as a big transaction. It must be large in itself, and dwarf the others of its workload.
BIG_ROWS = 200
BIG_OVER_MEDIAN = 100
BYTES_AS_ONE_ROW = 16384  # a page; so much of a transaction's log costs as much as a row, and a wider row is wide

# What is worth a word, as shares of the time.
LEAST_SHARE = 0.02  # for a cause or a limit; repeated runs of a real replica differ by about as much
LEAST_SHARE_OF_A_MINOR_FIX = 0.10  # of the time that earlier fixes leave, for a fix whose cause is not listed
WORTH_A_RANGE = 0.01  # half of LEAST_SHARE, since a limit may cost more in other pieces

# When a cause is an event, and when it keeps to some hours of the day.
EVENT_SHARE = 0.05  # of the time that the logs span, at most
EVENT_LEAST_SPAN = 60  # seconds; shorter logs cannot tell a stretch from a habit
USUAL_HOURS = 6  # at most, which hold
USUAL_SHARE = 0.9  # of its occurrences

# How tables are grouped into fixes. These are logarithms of a speedup, which for small ones are shares of the time.
NEGLIGIBLE_GAIN = 0.005  # well under LEAST_SHARE, since a piece sees only part of the stream
CLEAR_GAIN = 0.10  # a cause that gains less alone is taken to be hidden by the others
LARGE_GAIN = 0.40  # a table that gains so much deserves work of its own in the application
NOT_WORTH_A_TABLE = 0.05  # a fix may give up so much to leave tables out

# Each of these costs simulations. They bound the search for fixes, and the gain of the fix that is found is exact.
TRIED_SINGLY = 8  # families of one cause; the others are tried together
COMBINED = 5  # leading fixes, whose 31 combinations are all simulated; each later one is tried after all before it
GAIN_WORKERS = (1, 2, 3, 4, 6, 8, 12, 16, 24)  # that each fix is timed with, besides those that were asked for

# How a large piece is sampled to price its fixes. tests/model/causes/test_windows.py holds the error.
LEAST_WINDOW = 512  # transactions
WINDOW_PER_WORKER = 16  # so that a window's edges matter little
STRATA = 48  # of like windows, from each of which one is taken
LARGE_EVENT = 0.005  # of the piece's time without any wait; a window with so long a transaction stands for itself alone
MOST_SAMPLED = 0.4  # of the piece, beyond which it is priced whole

# What is guessed from timestamps alone.
HARDLY = 0.02  # of the transactions; commit times are noisy enough for so many to show any sign
LONG_FLOOR = 100  # no commit group is that large, so only a floor gives so many the same last_committed
LEAST_OF_A_SESSION = 10  # transactions, below which a connection shows no habit
ALIKE = 0.9  # a table whose rate of waits comes this near the highest may as well be the one
MOSTLY_AGREES = 0.98  # the share of the timestamps that a guessed history size must reproduce

# MariaDB's lock waits. The first three are shares of work; the first two were tuned on a real replica's times.
LOCK_UNEVENNESS = 0.3  # of the work before a lock, by which a transaction may reach it earlier or later than its rival
REPEATED_ON_RETRY = 0.06  # of that work, since its pages are cached by then
CONTENDED_ROW = 0.2  # of an ordinary row's cost, since it was written a moment ago
LOCK_REACH = 1024  # transactions; a writer that is further back had let go of its lock on the source
