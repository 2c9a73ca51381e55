"""Each module reads one kind of event, and opens with its byte layout. Integers are little-endian.

The headers that the modules name are in libs/mysql/binlog/event/ of MySQL's source.
"""
