"""The child process of `oracle.py`: answers pickled questions with jaxlib."""

import faulthandler
import os
import pickle
import sys

from jaxlib import _hlo


def _options(preset, changes):
    options = _hlo.HloPrintOptions() if preset == "default" else getattr(_hlo.HloPrintOptions, preset)()
    for name, value in changes.items():
        setattr(options, name, value)
    return options


def printed(text, settings):
    module = _hlo.hlo_module_from_text(text)
    return [module.to_string(_options(*setting)) for setting in settings]


def instruction_texts(text):
    computations = _hlo.hlo_module_from_text(text).computations()
    return sorted(each.to_string() for computation in computations for each in computation.instructions())


def graph(text):
    def describe(each):
        return each.name, each.opcode.name, str(each.shape), [operand.name for operand in each.operands()]

    computations = _hlo.hlo_module_from_text(text).computations()
    return {each.name: sorted(map(describe, each.instructions())) for each in computations}


def printed_proto(data, with_constants):
    module = _hlo.HloModule.from_serialized_hlo_module_proto(data)
    return module.to_string(_options("default", {"print_large_constants": with_constants}))


def proto(text):
    return _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()


def client(script, *arguments):
    import hlo_client

    return getattr(hlo_client, script)(_hlo, *arguments)


def opcodes():
    return list(_hlo.HloOpcode.__members__)


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        question, arguments = pickle.load(sys.stdin.buffer)
        # Some input makes jaxlib spin for good; dying counts as a refusal.
        faulthandler.dump_traceback_later(float(os.environ.get("JAXLIB_PATIENCE", 120)), exit=True)
        try:
            answer = True, globals()[question](*arguments)
        except Exception as error:
            answer = False, str(error)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
