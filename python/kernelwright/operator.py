"""A declaration as a PyTorch custom operator."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .errors import error_of
from .plan import NAMES, Plan, empty

SCHEMA = "kernelwright/torch-plans@1"
Tensors = Sequence[torch.Tensor]
# The names of a call's tensors, and its shape keys.
Call = tuple[tuple[str, ...], tuple[tuple[str, Any], ...]]

NAMESPACE = str(__package__).replace(".", "_")
library = torch.library.Library(NAMESPACE, "FRAGMENT")
PLAIN = (torch.Tensor, torch.nn.Parameter)
KEY_TYPES = (int, float, bool, str, type(None))


def free_name(name: str) -> str:
    base = re.sub(r"\W|^(?=\d)", "_", name)
    names = (base + (f"_{i}" if i > 1 else "") for i in range(1, 1 << 30))
    return next(one for one in names if not hasattr(getattr(torch.ops, NAMESPACE), one))


def hint_of(size: Any) -> int:
    """A symbolic size's present value, without making the compiled code depend on it."""
    return size.node.require_hint() if isinstance(size, torch.SymInt) else size


class Operator:
    """Takes inputs and shape keys by name, and gives the outputs: one tensor, or a tuple.

    `op` is the registered operator, and `arguments` gives what it takes.
    """

    def __init__(self, planner: Any) -> None:
        self.planner, description = planner, planner.description
        if description["schema"] != SCHEMA:
            message = f"kw gives {description['schema']}, and this package reads {SCHEMA}."
            raise error_of("no-tool", message, "Install both from one release.")
        self.name, self.inputs = description["name"], description["inputs"]
        self.outputs = description["outputs"]
        # By the arguments, as the dispatcher passes them and as a caller does.
        self.plans: dict[Any, Plan] = {}
        self.related: dict[str, Operator] = {}
        name = free_name(self.name)
        self.op = self.define(name, "", "Tensor[]", self.run, self.run_fake)
        self.allocate = self.define(f"{name}_outputs", "", "Tensor[]", self.run_fake, self.run_fake)
        updated = "Tensor(a!)[] outputs, "
        self.update = self.define(f"{name}_into", updated, "()", self.run_into, lambda *_: None)
        torch.library.register_autograd(
            self.op, self.backward, setup_context=self.save, lib=library
        )

    def define(self, name: str, more: str, results: str, real: Any, fake: Any) -> Any:
        schema = f"{name}(Tensor[] inputs, {more}str call) -> {results}"
        library.define(
            schema, tags=(torch.Tag.needs_fixed_stride_order, torch.Tag.pt2_compliant_tag)
        )
        library.impl(name, real, "CompositeExplicitAutograd")
        torch.library.register_fake(f"{NAMESPACE}::{name}", fake, lib=library)
        return getattr(getattr(torch.ops, NAMESPACE), name).default

    def ask(self, tensors: Tensors, call: Call, compiles: bool) -> Any:
        names, keys = call
        if not tensors:
            raise error_of(
                "bad-argument", f"{self.name} needs tensors.", f"It takes {self.inputs}."
            )
        device, given = tensors[0].device, {}
        for name, tensor in zip(names, tensors):
            if tensor.device != device or (compiles and device.type not in ("cpu", "cuda")):
                message = f"{self.name}: {name} is on {tensor.device}, and {names[0]} on {device}."
                raise error_of("bad-argument", message, "Put all on one GPU, or all on the CPU.")
            if tensor.dtype not in NAMES:
                message = f"{self.name}: {name} holds {tensor.dtype}, which no kernel takes."
                raise error_of("bad-argument", message, f"Convert {name} first.")
            given[name] = {"dtype": NAMES[tensor.dtype], "shape": list(map(hint_of, tensor.shape))}
        asked = {"device": str(device), "tensors": given, "keys": dict(keys), "compiles": compiles}
        return self.planner.plan(asked)

    def plan_for(self, tensors: Tensors, call: Any) -> Plan:
        """`call` is a Call, or its text."""
        key = (call, *[(one.dtype, one.shape, one.stride(), one.device) for one in tensors])
        plan = self.plans.get(key)
        if plan is None:
            parsed = ast.literal_eval(call) if isinstance(call, str) else call
            plan = Plan(self.name, self.ask(tensors, parsed, True), parsed[0], tensors[0].device)
            plan.require_layouts(tensors)
            self.plans[key] = plan
        return plan

    def run(self, inputs: Tensors, call: str) -> list[torch.Tensor]:
        return self.plan_for(inputs, call)(inputs)

    def run_into(self, inputs: Tensors, outputs: Tensors, call: str) -> None:
        """Outputs that `call` does not name follow in the order declared."""
        names, keys = ast.literal_eval(call)
        tensors = [*inputs, *outputs]
        made = self.plan_for(tensors[: len(names)], call).made
        self.plan_for(tensors, ((*names, *made), keys))(tensors)

    def run_fake(self, inputs: Tensors, call: str) -> list[torch.Tensor]:
        names, keys = ast.literal_eval(call)
        specs, given = self.ask(inputs, (names, keys), False)["tensors"], dict(zip(names, inputs))

        def extent(follows: Any, present: int) -> Any:
            if isinstance(follows, list):
                return given[follows[0]].shape[follows[1]]
            if follows is None:
                # It depends on the sizes in some other way, so the compiled code is for these.
                for tensor in inputs:
                    list(map(int, tensor.shape))
            return present

        return [
            empty(spec, list(map(extent, spec["follows"], spec["shape"])), inputs[0].device)
            for name, spec in specs.items()
            if spec["role"] != "in" and name not in given
        ]

    def save(self, ctx: Any, inputs: Any, output: Tensors) -> None:
        tensors, call = inputs
        names, keys = ast.literal_eval(call)
        if all(type(one) in PLAIN for one in tensors):
            data = self.plan_for(tensors, call).data
        else:
            data = self.ask(tensors, (names, keys), False)
        ctx.names, ctx.steps = names, data["backward"] or []
        ctx.outputs = [name for name, spec in data["tensors"].items() if spec["role"] != "in"]
        every = {**dict(zip(names, tensors)), **dict(zip(ctx.outputs, output))}
        used = {source for step in ctx.steps for source in step["inputs"].values()}
        ctx.saved = [name for name in every if name in used]
        ctx.needed = [name for name, one in zip(names, tensors) if one.requires_grad]
        ctx.save_for_backward(*[every[name] for name in ctx.saved])
        if ctx.steps:
            fixed = [every[name] for name in ctx.outputs if f"grad:{name}" not in used]
            ctx.mark_non_differentiable(*fixed)

    def backward(self, ctx: Any, upstream: Tensors) -> Any:
        known = dict(zip(ctx.saved, ctx.saved_tensors))
        known.update({f"grad:{name}": one for name, one in zip(ctx.outputs, upstream)})
        gradients = {}
        for step in ctx.steps:
            if not set(step["gradients"]) & set(ctx.needed):
                continue
            other = self.related.get(step["operator"])
            if other is None:
                other = Operator(self.planner.related(step["operator"]))
                self.related[step["operator"]] = other
            tensors = {name: known[source].contiguous() for name, source in step["inputs"].items()}
            keys = dict(step.get("shape", {}))
            if "deterministic" in keys and torch.are_deterministic_algorithms_enabled():
                keys["deterministic"] = True
            given, call = other.arguments(**tensors, **keys)
            results = dict(zip(other.made_by(given, call), other.op(given, call)))
            gradients.update({ours: results[theirs] for ours, theirs in step["gradients"].items()})
        for name in ctx.needed:
            if name not in gradients:
                message = f"{self.name} has no backward for {name} at this shape."
                fix = f"Detach {name}, or give the declaration a `backward`."
                raise error_of("unsupported", message, fix)
        return [gradients.get(name) for name in ctx.names], None

    def made_by(self, tensors: Tensors, call: str) -> list[str]:
        if all(type(one) in PLAIN for one in tensors):
            return self.plan_for(tensors, call).made
        specs = self.ask(tensors, ast.literal_eval(call), False)["tensors"]
        return [name for name, spec in specs.items() if spec["role"] != "in"]

    def split(self, named: dict[str, Any]) -> tuple[list[torch.Tensor], Call, int]:
        """The tensors, with the given outputs last, and the count of those."""
        inputs: list[str] = []
        outputs: list[str] = []
        keys = []
        for name, value in named.items():
            if isinstance(value, torch.Tensor):
                (outputs if name in self.outputs else inputs).append(name)
            elif isinstance(value, (int, float, str, torch.SymInt, torch.SymFloat)):
                keys.append((name, value))
            elif value is not None:
                message = f"{self.name}: {name} is a {type(value).__name__}."
                raise error_of("bad-argument", message, "Pass a tensor, a number or a word.")
        names = inputs + outputs
        return [named[name] for name in names], (tuple(names), tuple(keys)), len(outputs)

    def arguments(self, **named: Any) -> tuple[list[torch.Tensor], str]:
        tensors, call, _ = self.split(named)
        return tensors, text_of(call)

    def __call__(self, *positional: torch.Tensor, **named: Any) -> Any:
        if positional:
            if len(positional) > len(self.inputs):
                message = f"{self.name} takes {self.inputs}, and got {len(positional)} by position."
                raise error_of("bad-argument", message, "Pass the others by name.")
            named = {**dict(zip(self.inputs, positional)), **named}
        results = None if torch.compiler.is_compiling() else self.run_unwatched(named)
        if results is None:
            tensors, call, updated = self.split(named)
            text = text_of(call)
            results = self.fill(tensors, text, updated) if updated else self.op(tensors, text)
        return results[0] if len(results) == 1 else tuple(results)

    def run_unwatched(self, named: dict[str, Any]) -> list[torch.Tensor] | None:
        """Leaves out the dispatcher's cost. It gives None where something needs to see the call."""
        if torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active():
            return None
        tensors, parts = [], []
        for name, value in named.items():
            if type(value) in PLAIN:
                if value.requires_grad and torch.is_grad_enabled():
                    return None
                tensors.append(value)
                value = value.dtype, value.shape, value.stride(), value.device
            elif type(value) not in KEY_TYPES:
                return None
            parts.append((name, value))
        key = tuple(parts)
        plan = self.plans.get(key)
        if plan is None:
            _, call, updated = self.split(named)
            if updated or any(one.is_meta for one in tensors):
                return None
            plan = self.plans[key] = self.plan_for(tensors, call)
        return plan(tensors)

    def fill(self, tensors: list[torch.Tensor], call: str, updated: int) -> list[torch.Tensor]:
        if torch.is_grad_enabled() and any(one.requires_grad for one in tensors):
            message = f"{self.name} has no gradient where it is given an output to write."
            raise error_of("unsupported", message, "Call it under torch.no_grad().")
        outputs = [*tensors[-updated:], *self.allocate(tensors, call)]
        self.update(tensors[:-updated], outputs, call)
        return outputs


def literal_of(value: Any) -> str:
    """In words that torch.compile can follow. It must fix a number that it holds as a symbol."""
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return f"{guard_scalar(value)}"


def text_of(call: Call) -> str:
    names = "".join(f"'{name}'," for name in call[0])
    keys = "".join(f"('{key}',{literal_of(value)})," for key, value in call[1])
    return f"(({names}),({keys}))"
