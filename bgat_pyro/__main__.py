"""``python -m bgat_pyro`` is ``bgat-pyro``."""

from bgat_pyro.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
