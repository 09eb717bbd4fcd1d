"""spark-submit entry point for `sidetrip tune`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("tune")
