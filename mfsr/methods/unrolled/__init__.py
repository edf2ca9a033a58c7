"""Klatzer's trained reconstruction: a few projected gradient steps, each with a regulariser of its own."""

from .network import UnrolledNetwork
from .observation import Observation

__all__ = ["Observation", "UnrolledNetwork"]
