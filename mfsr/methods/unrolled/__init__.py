"""Trained reconstruction in a few unrolled steps: Klatzer's for one rig, and ours for any burst."""

from .base import Network
from .burst import BurstNetwork
from .network import UnrolledNetwork
from .observation import Observation

__all__ = ["BurstNetwork", "Network", "Observation", "UnrolledNetwork"]
