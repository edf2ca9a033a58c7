"""The tilted multi-line scan camera: its geometry, design and calibration, and scans made with it."""

from .rig import PRESETS, LineScanRig, as_rig

__all__ = ["PRESETS", "LineScanRig", "as_rig"]
