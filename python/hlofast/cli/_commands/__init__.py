"""Each file here is the command of its name, and its docstring is the summary in `--help`.

It has `EXAMPLE`, a command line shown under its help, and `configure(parser)`, which adds its arguments.
Those are the options of the question of the same name. A command that is more than that has
`run(arguments)`, which returns an `Answer`, or None or an exit code once it has written its output. A
`ValueError` or `OSError` is shown as the user's mistake.
"""
