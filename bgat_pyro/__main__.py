"""``python -m bgat_pyro`` is ``bgat-pyro``."""

from bgat_pyro.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
