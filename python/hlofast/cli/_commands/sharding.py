"""Explain a sharding, draw its devices, or merge it with another."""

import argparse

from hlofast.answers.form.answer import Answer
from hlofast.answers.sharding import sharding
from hlofast.cli import _arguments

EXAMPLE = """\
hlofast sharding '{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}' --shape 64,128 --mesh data=2,model=4
hlofast sharding "{mesh['x'=2,'y'=4], [{'x'}, {}]}" --merge "{mesh['x'=2,'y'=4], [{}, {'y'}]}"\
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="a sharding as HLO or Shardy spells it")
    parser.add_argument("--shape", help="the value's shape: 64,128 or f32[64,128]")
    parser.add_argument(
        "--mesh", help="a mesh to name the axes by: data=2,model=4, or HLO's or Shardy's spelling"
    )
    parser.add_argument(
        "--merge", metavar="OTHER", help="merge TEXT (src) into OTHER (dst); exit 1 if they clash"
    )
    _arguments.add_json(parser)


def run(arguments: argparse.Namespace) -> Answer:
    return sharding(arguments.text, shape=arguments.shape, mesh=arguments.mesh, merge=arguments.merge)
