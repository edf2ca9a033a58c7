"""Files: frames in, images and motion out. See docs/files.md."""

from .atomic import check_outputs
from .metadata import Metadata
from .motion_file import load_motion, save_motion
from .output import check_room, image_writer, output_metadata, stored_dtype, write_image, write_stack
from .source import FrameSource, open_frames, open_mask, read_frames, read_mask

__all__ = [
    "FrameSource",
    "Metadata",
    "check_outputs",
    "check_room",
    "image_writer",
    "load_motion",
    "open_frames",
    "open_mask",
    "output_metadata",
    "read_frames",
    "read_mask",
    "save_motion",
    "stored_dtype",
    "write_image",
    "write_stack",
]
