"""This package measures a replica's lag in its own binary log, and shares each rise of it out among reasons.

`survey.py` names the steps, and is the place to begin. docs/lag.md has the reasoning.
"""
