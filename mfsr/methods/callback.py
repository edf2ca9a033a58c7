"""How a solver reports progress. None prints anything."""

from collections.abc import Callable

Callback = Callable[[float], None]
"""Hears, after each round or step, how far along a solve is: from 0 to 1. An exception from it ends the solve."""
