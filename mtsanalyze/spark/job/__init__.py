"""The job behind `analyze`: from logs to a saved analysis.

analysis.py    the steps of a run, from the request to the summary
plan.py        which series each stream has; history.py adds what an earlier run stored of them
job.py         runs the plans, wave by wave; schedule.py and unit.py know what is left to do, by the digests of keys.py
task.py        on an executor: scans a unit, writes its part and its tally, and returns rows
sums.py        those rows, and the SQL that adds them up; tally_rows.py turns a tally into them and back
runner.py      one Spark action; meter.py shows how far it has got
summarize.py   from each stream's total to the summary; forecasts.py adds the lag
"""
