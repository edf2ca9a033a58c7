"""Training the unrolled network, and scoring it."""

from .trainer import Diverged, Settings, Trainer

__all__ = ["Diverged", "Settings", "Trainer"]
