"""spark-submit entry point for `sidetrip rollback`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main("rollback")
