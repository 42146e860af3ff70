"""Holds hlofast against jaxlib on every file in a folder, and lists those that differ.

    python tests/compare_folder.py FOLDER

`../shared/embedded_hlo.py` fills a folder with the modules in XLA's own tests.
"""

import sys
from pathlib import Path

import hlofast
from support.agreement import assert_agrees
from support.oracle import Refused

if __name__ == "__main__":
    paths, differing = sorted(Path(sys.argv[1]).rglob("*.hlo")), 0
    for path in paths:
        try:
            assert_agrees(path.read_text(errors="replace"))
        except (AssertionError, ValueError, Refused, hlofast.ParseError) as difference:
            differing += 1
            print(f"{path.name}: {str(difference)[:600]}\n")
    print(f"{len(paths) - differing} of {len(paths)} agree")
    sys.exit(differing > 0)
