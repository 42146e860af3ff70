"""Changing and building modules, shrinking one that shows a problem, and running one under JAX."""

from hlofast.edit._editor import Editor as Editor, new_module
from hlofast.edit._faults import EditError
from hlofast.edit._reduce import Reduction as Reduction, reduce
from hlofast.edit._script import Script as Script, script
from hlofast.edit._targets import NewComputation, NewInstruction

__all__ = [
    "EditError",
    "NewComputation",
    "NewInstruction",
    "new_module",
    "reduce",
    "script",
]
