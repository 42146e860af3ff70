"""Rules for calls, loops, branches, fusions and asynchronous operations."""

from __future__ import annotations

from hlofast._model.mlir import only_block
from hlofast._model.spelling import quoted, word
from hlofast.stablehlo._lowering import shardings
from hlofast.stablehlo._lowering.builder import Builder, Step
from hlofast.stablehlo._lowering.rules.custom_calls import backend_config, operand_aliases
from hlofast.stablehlo._lowering.rules.table import rule
from hlofast.stablehlo._lowering.spelling import one_line, tuple_shape
from hlofast.stablehlo._views import Region, Value


def _checked_callee(step: Step, name: str) -> str:
    computation, context = step.callee(name), step.builder.context
    signature = context.functions[name].type
    for declared, values in ((signature.members, step.operands), (signature.results, step.results)):
        if [context.shape(type_) for type_ in declared] != [context.shape(value.type) for value in values]:
            raise ValueError(f"the types do not match those of @{name}, which is {signature}")
    return computation


@rule("func.call")
def call(step: Step) -> str:
    # JAX hands a call's configuration over among the frontend attributes.
    config = step.frontend.pop("backend_config", None)
    rest = f", backend_config={quoted(config)}" if config else backend_config(step)
    return step.emit("call", f", to_apply={_checked_callee(step, step.attributes['callee'])}{rest}")


@rule("composite")
def composite(step: Step) -> str:
    step.frontend["composite.name"] = step.attributes["name"]
    step.frontend["composite.attributes"] = one_line(
        step.operation.attribute_text("composite_attributes") or "{}"
    )
    step.frontend["composite.version"] = step.attributes.get("version", 0)
    return step.emit(
        "call", f", to_apply={_checked_callee(step, step.attributes['decomposition'])}, is_composite=true"
    )


def _capturing(step: Step, region: Region, captured: dict[Value, int]) -> tuple[Builder, list[str]]:
    block, inner = only_block(region), Builder(step.builder.context, step.operation, captured)
    inner.unpack_parameter(block.arguments)
    inner.context.shardings.declare(block.arguments, step.attributes.get("sdy.sharding"))
    return inner, inner.lower_block(block)


@rule("while", looks_around=True)
def while_(step: Step) -> list[str]:
    """The loop carries one tuple: its own values, then those that either region captures."""
    builder = step.builder
    captured: dict[Value, int] = {}
    (condition, (verdict,)), (body, results) = (
        _capturing(step, region, captured) for region in step.operation.regions
    )
    passed = [builder[value] for value in captured]
    shape = builder.tuple_shape(step.args + passed)
    for value, index in captured.items():
        results.append(body.element(body.tuple_parameter, index, builder.shapes[builder[value]]))
    if body.tuple_shape(results) != shape:
        raise ValueError("the body does not return the types that the loop carries")
    rest = f", condition={condition.finish(verdict, parameter_shape=shape)}"
    rest += f", body={body.finish(body.tuple(results), parameter_shape=shape)}"
    if step.leaves:
        own = step.leaves * (shardings.leaf_count(step.shape) if len(step.leaves) == 1 else 1)
        step.leaves = own + [(builder.sharding_of(name) or [shardings.REPLICATED])[0] for name in passed]
    loop = step.emit("while", rest + backend_config(step), [builder.tuple(step.args + passed)], shape)
    return step.unpack(loop)


@rule("if", "case", looks_around=True)
def conditional(step: Step) -> str:
    """Each branch takes a tuple of what it captures, after the operand that old MHLO gives it."""
    builder, args, names = step.builder, step.args[:1], []
    for number, region in enumerate(step.operation.regions, 1):
        captured: dict[Value, int] = {}
        inner, results = _capturing(step, region, captured)
        args.append(builder.tuple([*step.args[number : number + 1], *(builder[value] for value in captured)]))
        names.append(inner.finish(inner.root(results), parameter_shape=builder.shapes[args[-1]]))
    if step.operation.name.endswith(".case"):
        return step.emit("conditional", f", branch_computations={{{', '.join(names)}}}", args)
    on_true, on_false = names
    return step.emit("conditional", f", true_computation={on_true}, false_computation={on_false}", args)


@rule("mhlo.fusion")
def fusion(step: Step) -> str:
    kind = word(step.attributes.get("fusion_kind", "kLoop"))
    return step.emit("fusion", f", kind={kind}{operand_aliases(step)}, calls={step.computation()}")


@rule("async_start")
def async_start(step: Step) -> str:
    """An asynchronous call of MHLO's function or StableHLO's region."""
    context, thread = step.builder.context, step.attributes.get("execution_thread", "main")
    if step.operation.regions:
        callee, types = step.computation(), step.type.members
    else:
        name = step.attributes["called_computation"]
        callee, types = step.callee(name), context.functions[name].result_types
    shapes = [context.shape(type_) for type_ in types]
    bundle = [
        step.builder.tuple_shape(step.args),
        shapes[0] if len(shapes) == 1 else tuple_shape(shapes),
        "s32[]",
    ]
    rest = "" if thread == "main" else f", async_execution_thread={quoted(thread)}"
    return step.emit("call-start", f"{rest}, to_apply={callee}", shape=tuple_shape(bundle))


@rule("mhlo.async_update")
def async_update(step: Step) -> str:
    return step.emit("call-update", shape=step.builder.shapes[step.args[0]])


@rule("async_done")
def async_done(step: Step) -> str:
    return step.emit("call-done")


@rule("mhlo.domain")
def domain(step: Step) -> str:
    convert = step.builder.context.shardings.leaves
    entry, exit_ = (
        shardings.attribute(convert(step.attributes[key]), step.shape).partition("=")[2]
        for key in ("entry_metadata", "exit_metadata")
    )
    return step.emit("domain", f', domain={{kind="sharding", entry={entry}, exit={exit_}}}')


@rule("mhlo.trace")
def trace(step: Step) -> list[str]:
    """XLA no longer has this instruction, and it never had a result."""
    return []
