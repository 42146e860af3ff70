"""The table of commands. Each is the module of its name here, imported only when it is chosen.

A command's module has `EXAMPLE`, a command line shown under its help; `configure(parser)`, which adds
its arguments; and `run(arguments)`, which returns the exit code. A `ValueError` or `OSError` that it
raises is shown as the user's mistake.
"""

COMMANDS = {
    "stats": "Sizes, the opcode histogram and the largest computations of a dump",
    "sharding": "Explain a sharding, draw its devices, or merge it with another",
}
