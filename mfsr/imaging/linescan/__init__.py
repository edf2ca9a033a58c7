"""The tilted multi-line scan camera: its geometry, design and calibration, and scans made with it."""

from .rig import PRESETS, LineScanRig, as_rig
from .scan import Scan, prepare_scan

__all__ = ["PRESETS", "LineScanRig", "Scan", "as_rig", "prepare_scan"]
