"""The command line's choices, as the benchmarks see them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Settings:
    data: Path = DEFAULT_DATA
    images: Path | None = None
    crop: int | None = None
    limit: int | None = None
    psf_given: bool = False
    tune_vidsr: bool = False
    names: Sequence[str] = ()
    quick: bool = False

    @property
    def image_folder(self) -> Path:
        return self.images or self.data / "test"

    def chosen(self, available: Collection[str]) -> list[str]:
        """The names given on the command line, or else all that are available."""
        if unknown := [name for name in self.names if name not in available]:
            raise typer.BadParameter(f"there is no {', '.join(unknown)}; choose from {', '.join(available)}")
        return list(self.names or available)
