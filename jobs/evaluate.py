"""spark-submit entry point for `sidetrip evaluate`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("evaluate")
