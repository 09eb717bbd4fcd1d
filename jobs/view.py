"""spark-submit entry point for the commands that only read, such as `sidetrip status`."""

from sidetrip.cli.main import main

if __name__ == "__main__":
    main()
