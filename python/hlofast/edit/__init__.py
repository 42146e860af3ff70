"""Changes to a module, collected by `Module.edit()` and applied together as splices on its text."""

from hlofast.edit._editor import Editor
from hlofast.edit._faults import EditError

__all__ = ["EditError", "Editor"]
