"""``python -m mfsr`` is the ``mfsr`` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
