"""`python -m pipeline` is `etasweep`."""

from pipeline.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
