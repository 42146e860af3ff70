"""The arguments of commands that take a dump folder, and the stages that they choose."""

from __future__ import annotations

import argparse

from hlofast.dumps import DumpFolder, Stage


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", help="a folder written by --xla_dump_to: a path or an fsspec URL"
    )
    parser.add_argument("-m", "--module", help="only the modules of this number, name or part of a name")
    parser.add_argument("-r", "--recursive", action="store_true", help="look in subfolders too")


def chosen_stages(arguments: argparse.Namespace) -> list[Stage]:
    folder = DumpFolder(arguments.folder, arguments.recursive)
    if not folder:
        raise ValueError(f"{arguments.folder} holds no HLO dumps")
    stages = list(folder) if arguments.module is None else folder.select(arguments.module)
    if not stages:
        raise ValueError(f"{arguments.folder} has no module {arguments.module!r}; `hlofast ls` lists them")
    return stages
