"""One frame, enlarged."""

import cv2
import numpy as np


def bicubic(frame: np.ndarray, scale: int) -> np.ndarray:
    return cv2.resize(frame.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
