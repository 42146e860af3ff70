"""The HLO stages in a folder written by `--xla_dump_to`."""

from hlofast.opening.folders import DumpFolder, Stage

__all__ = ["DumpFolder", "Stage"]
