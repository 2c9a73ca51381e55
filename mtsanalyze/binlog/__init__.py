"""This package turns the bytes of one log into a row per transaction. Nothing here knows of replicas.

Each folder imports only those before it: buffers, events, keys, assembly, text. The modules here drive them all.
"""
