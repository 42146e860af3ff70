"""Runs the command line as `python -m hlofast`."""

import sys

from hlofast.cli import main

if __name__ == "__main__":
    sys.exit(main())
