"""This package says in words why a replica was behind (`incidents.py`), or is behind at this moment (`now.py`).

Each rule gives a `Finding`, and `advice/lag.py` adds the steps for its reason.
"""
