"""A text as logs and pastes hold it. Each form takes the text's lines."""


def each(spell):
    return lambda lines: "".join(spell(number, line) + "\n" for number, line in enumerate(lines))


def around(above, below):
    return lambda lines: above + "\n".join(lines) + "\n" + below


def clock(number):
    return f"2026-07-01T23:59:{number // 9 % 60:02}.{7 + number * 811}Z"


def glog(number, place="dump.cc:40"):
    return f"I0701 23:59:58.{number:06}  {9 + number % 3 * 50} {place}]"


def between(spell, other):
    return each(lambda number, line: spell(number, line) + f"\n{other(number)}" * (number % 3 == 1))


FORMS = {
    "times": each(lambda number, line: f"{clock(number)} {line}"),
    "long prefix": each(lambda _, line: f"[pod/{'trainer-0-' * 20}/main] {line}"),
    "times and glog": each(lambda number, line: f"{clock(number)} {glog(number)} {line}"),
    "glog once, under times": each(lambda n, line: f"{clock(n)} {f'{glog(0)} got: ' * (n == 0)}{line}"),
    "container": each(lambda number, line: f"{clock(number)} stdout F {line}"),
    "marked times": lambda lines: "\ufeff" + FORMS["times"](lines),
    "padded rank": each(lambda _, line: f"  7: {line}"),
    "another rank": between(lambda _, line: f"0: {line}", lambda number: f"12: epoch {number} (loss 0.5)"),
    "another logger": between(
        lambda n, line: f"{glog(n)} {line}", lambda n: f"{glog(n, 'io.cc:3')} read 4 MB"
    ),
    "a logger in plain output": between(lambda _, line: line, lambda n: f"{glog(n, 'io.cc:3')} read {{"),
    "rank and trailer": lambda lines: FORMS["padded rank"](lines) + "srun: error: task 7: Killed\n",
    "coloured prefix": each(lambda _, line: f"\x1b[36m(Actor pid=77)\x1b[0m {line}"),
    "colour": each(lambda _, line: line.replace("f32", "\x1b[1;32mf32\x1b[0m")),
    "journal": each(lambda number, line: f"Jul 01 23:59:{number // 4 % 60:02} node7 python3[90]: {line}"),
    "logging": around("DEBUG:trainer:", "DEBUG:trainer:saved\n"),
    "output": around("compiling\n", "{'loss': 0.5}\nKilled\n"),
    "traceback": around(
        "", 'Traceback (most recent call last):\n  File "a.py", line 1\n    y = f(x)\nKeyError: 3\n'
    ),
    "fence": around("Run\n```sh\nmake\n```\nto get\n```text\n", "```\nAny idea?\n"),
    "quote": each(lambda _, line: f"> {line}".rstrip()),
    "numbered": each(lambda number, line: f"{number + 95:6}\t{line}"),
    "grep with context": each(lambda number, line: f"{number + 1}{':-'[number % 2]}{line}"),
    "no-break spaces": each(lambda _, line: line.replace("  ", "\xa0\xa0")),
}


def saved(form, text):
    if form.startswith("utf-"):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode(form)
    return FORMS[form](text.splitlines()).encode()


NAMES = [*FORMS, "utf-16-le", "utf-16-be"]
