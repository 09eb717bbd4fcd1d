"""spark-submit entry point for `sidetrip readmit`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("readmit")
