"""spark-submit entry point for `sidetrip erase`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("erase")
