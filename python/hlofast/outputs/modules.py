"""A module printed, converted, stripped, or cut down to a part. Each function gives the bytes to write."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from hlofast import _core
from hlofast._core import Instruction, Module
from hlofast._model.names import named
from hlofast._model.notes import Note, add_note
from hlofast._model.units import listed
from hlofast._system import writing
from hlofast.answers import picking
from hlofast.opening.formats import Format
from hlofast.opening.runs import FoundRun
from hlofast.outputs import in_place
from hlofast.printing import PrintOptions, to_dot, to_svg

#: XLA's default, except that no constant is elided or changed.
_LOSSLESS = PrintOptions(preserve_literals=True, print_large_constants=True)
PRESETS = {
    "full": _LOSSLESS,
    "default": PrintOptions(),
    "short-parsable": PrintOptions.short_parsable(),
    "canonical": PrintOptions.canonical(),
    "fingerprint": PrintOptions.fingerprint(),
}
_CONTENTS = ("print_metadata", "print_backend_config", "include_layout_in_shapes")
_NOT_IN_PROTOS = {
    "num_partitions": "the device count (num_partitions={})",
    "replica_count": "the replica count (replica_count={})",
    "allow_spmd_sharding_propagation_to_parameters": "allow_spmd_sharding_propagation_to_parameters",
    "allow_spmd_sharding_propagation_to_output": "allow_spmd_sharding_propagation_to_output",
}


def _all_in_file(run: FoundRun) -> list[Module]:
    """A folder gives one program, and a file all that it has."""
    if run.dump or run.is_one_mlir_module:
        return [picking.largest(run).load().module]
    return [each.load().module for each in run.compilations]


def formatted(run: FoundRun, output: str, preset: str, changes: Mapping[str, bool]) -> bytes:
    options, modules = PRESETS[preset].replace(**changes), _all_in_file(run)
    text = "// -----\n\n".join(module.to_string(options) for module in modules).encode()
    if preset != "full" or not all(changes.get(option, True) for option in _CONTENTS):
        writing.check_is_no_input(output, run.inputs)
    in_place.check(run, output, modules, text)
    for module in () if options.preserve_literals else modules:
        if changed := [instruction for instruction, _ in _core._fragile_literals(module)]:
            message = (
                f"XLA's text loses a negative zero, or the imaginary part of a NaN, in {_names(changed)}"
            )
            add_note(Note("changed-constants", f"{message}; --preset full keeps the values"))
    return text


def converted(run: FoundRun, output: str, to_proto: bool, zeros_for_elided: bool) -> bytes:
    """It notes what the new form drops."""
    module = picking.largest(run).load().module
    dropped = list(_dropped(run, module, to_proto))
    if not to_proto:
        data = module.to_string(_LOSSLESS).encode()
        in_place.check(run, output, [module], data)
    else:
        writing.check_is_no_input(output, run.inputs)
        data = module.to_proto(zeros_for_elided=zeros_for_elided)
        # A proto must settle what `-0` means, which text can leave as it was.
        if changed := [instruction for instruction, is_bare in _core._fragile_literals(module) if is_bare]:
            message = f"-0 in {_names(changed)} becomes a positive zero, as it does in XLA"
            add_note(Note("changed-constants", f"{message}; write -0.0 for a negative one"))
    if dropped:
        add_note(Note("dropped", f"lost in the {'proto' if to_proto else 'text'}: {'; '.join(dropped)}"))
    return data


def _dropped(run: FoundRun, module: Module, to_proto: bool) -> Iterable[str]:
    if not run.dump and run.module is None and len(run.compilations) > 1:
        yield "the other modules"
    for key, words in _NOT_IN_PROTOS.items():
        if to_proto and module.attrs.get(key, 1) != 1:
            yield words.format(module.attrs[key])
    if run.contents and run.format is Format.HLO and in_place.has_comments(run.contents.data):
        yield "comments"
    if run.format is Format.PROTO and _has_assignment(module):
        yield "XLA's buffer assignment"
    if run.format is Format.PROTO and "snapshot" in (module.path or "").rpartition("/")[2]:
        yield "the snapshot's arguments and results"
    if run.format is Format.PROFILE:
        yield "the profile's times and XLA's buffer assignment"


def _has_assignment(module: Module) -> bool:
    try:
        return _core._Usage(module, False).allocated() is not None
    except ValueError:
        return False


def stripped(run: FoundRun, output: str, keys: Iterable[str], dead_code: bool, keep_metadata: bool) -> bytes:
    modules, texts = _all_in_file(run), []
    for module in modules:
        editor = module.edit()
        for key in keys:
            for owner in (module, *module.instructions):
                editor.remove_attribute(owner, key)
        if dead_code:
            editor.drop_dead_code()
        if not keep_metadata:
            editor.strip_metadata()
        # Not `text`, which would replace bytes that are not UTF-8.
        texts.append(_core._tidied(editor.apply()))
    in_place.check(run, output, modules, b"\n".join(map(_core._tidied, modules)))
    return texts[0] if len(texts) == 1 else b"\n\n// -----\n\n".join(texts) + b"\n"


def extracted(run: FoundRun, output: str, name: str | None, depth: int | None, as_script: bool) -> bytes:
    from hlofast.edit import script

    writing.check_is_no_input(output, run.inputs)
    module = (picking.largest(run) if name is None else picking.holding(run, name)).load().module
    part = module.extract(module.entry if name is None else named(module, name), depth)
    if not as_script:
        if output.endswith(".py"):
            add_note(
                Note("no-script", f"{output} gets HLO text; add --script for a Python file that runs it")
            )
        return part.text.encode()
    made = script(part)
    for message in (*made.obstacles, *made.cautions):
        add_note(Note("script", message))
    return made.text.encode()


def graph(run: FoundRun, name: str, depth: int, as_svg: bool) -> str:
    view = named(picking.holding(run, name).load().module, name)
    return (to_svg if as_svg else to_dot)(view, depth)


def _names(instructions: list[Instruction]) -> str:
    return listed([f"%{each.name}" for each in instructions], 1)
