"""`python -m sidetrip`."""

from sidetrip.cli.main import main

main()
