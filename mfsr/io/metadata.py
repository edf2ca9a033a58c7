"""What a file says about its pixels, carried from the frames to the output."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .wcs import regrid_header

_METRES = {"m": 1.0, "meter": 1.0, "inch": 0.0254, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9}
_METRES |= dict.fromkeys(["micron", "microns", "\u00b5m", "\u03bcm", r"\u00B5m"], 1e-6)


@dataclass(frozen=True)
class Metadata:
    profile: bytes | None = None
    """The ICC colour profile."""
    png_colour: tuple[tuple[bytes, bytes], ...] = ()
    """PNG's other descriptions of colour, as (chunk name, data)."""
    pixel_size: tuple[float, float] | None = None
    """The distance between rows and between columns, in `length_unit`."""
    length_unit: str = ""
    value_unit: str = ""
    """The unit of the pixel values."""
    fits_header: Any = None

    def regridded(self, scale: int, origin: tuple[float, float] = (0, 0)) -> Self:
        """Describe a grid `scale` times as fine, whose top left corner is that of frame pixel `origin` (row, col)."""
        return replace(
            self,
            pixel_size=self.pixel_size and (self.pixel_size[0] / scale, self.pixel_size[1] / scale),
            fits_header=self.fits_header and regrid_header(self.fits_header, scale, origin),
        )

    def without_colour(self) -> Self:
        """Describe a map of something other than light, such as an error bar, on the same grid."""
        return replace(self, profile=None, png_colour=())

    def pixel_size_in(self, unit: str) -> tuple[float, float] | None:
        """The pixel size in another unit, or None if there is none or it is not a known length."""
        if self.pixel_size is None or self.length_unit not in _METRES:
            return None
        factor = _METRES[self.length_unit] / _METRES[unit]
        return self.pixel_size[0] * factor, self.pixel_size[1] * factor

    def profile_for(self, colour: bool) -> bytes | None:
        """The profile, if it describes this kind of image: a CMYK JPEG, for one, is read as RGB."""
        return self.profile if self.profile and self.profile[16:20] == (b"RGB " if colour else b"GRAY") else None


def spacing(rows_per_unit: float, cols_per_unit: float) -> tuple[float, float] | None:
    """Turn a resolution into a pixel size. Writers that have no resolution often store zero."""
    return (1 / float(rows_per_unit), 1 / float(cols_per_unit)) if rows_per_unit > 0 and cols_per_unit > 0 else None
