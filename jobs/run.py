"""spark-submit entry point for `sidetrip run`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("run")
