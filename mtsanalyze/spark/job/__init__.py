"""The Spark job behind `analyze`. `saved/` says what is left to do, and this package does it.

job.py     sends the units to Spark, wave by wave
task.py    scans and models a chain of units on an executor
tables.py  has the flat tables that tasks return, and the queries that make each stream's total of them
runner.py  runs tasks as one DataFrame, and shows how far they have got
"""
