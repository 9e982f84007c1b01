"""The one kind of error that an operator is meant to read."""

from __future__ import annotations


class Failure(Exception):
    """Says what went wrong and, where there is one, the remedy. Never holds a secret."""
