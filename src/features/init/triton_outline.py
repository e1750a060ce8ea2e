"""Prints, as JSON, what a Triton file says of its host functions' tensors. It runs none of it."""

from __future__ import annotations

import ast
import json
import sys
import tokenize
from collections.abc import Iterator
from typing import Any

MAKERS = ("empty", "zeros", "ones", "full", "new_empty", "new_zeros")
DTYPES = {
    **{f"{name}{bits}": f"{name[0]}{bits}" for name in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{"half": "f16", "bfloat16": "bf16", "long": "i64", "bool": "bool"},
}


def is_kernel(function: ast.FunctionDef) -> bool:
    return any("jit" in ast.unparse(decorator) for decorator in function.decorator_list)


def statements_of(node: ast.AST) -> Iterator[ast.AST]:
    """All that is in its own scope, so under an `if` or a `try` too."""
    for part in ast.iter_child_nodes(node):
        yield part
        if not isinstance(part, (ast.FunctionDef, ast.ClassDef, ast.Lambda)):
            yield from statements_of(part)


def launches_in(function: ast.AST, kernels: dict[str, Any]) -> list[tuple[Any, ast.Call]]:
    """`kernel[grid](...)`, where a variable or a call such as wrap_triton may stand for it."""
    known = dict(kernels)

    def kernel_in(node: ast.AST) -> Any:
        names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
        return next((known[name] for name in names if name in known), None)

    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and kernel_in(node.value):
            known.setdefault(ast.unparse(node.targets[0]), kernel_in(node.value))
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    found = [(kernel_in(c.func.value), c) for c in calls if isinstance(c.func, ast.Subscript)]
    return [(kernel, call) for kernel, call in found if kernel]


def forward_of(owner: ast.ClassDef) -> ast.FunctionDef | None:
    """A torch.autograd.Function's forward, under the class's name and without its context."""
    methods = {node.name: node for node in owner.body if isinstance(node, ast.FunctionDef)}
    forward = methods.get("forward")
    if not forward or not any(ast.unparse(base).endswith("Function") for base in owner.bases):
        return None
    forward.name = owner.name
    forward.args.args = forward.args.args["setup_context" not in methods :]
    return forward


def reached(kernel: ast.FunctionDef, pointer: str, operation: str) -> bool:
    """Whether tl.load or tl.store is given an address that comes from this parameter."""
    derived = {pointer}
    for node in ast.walk(kernel):
        if isinstance(node, ast.Assign) and "load(" not in ast.unparse(node.value):
            if derived & {n.id for n in ast.walk(node.value) if isinstance(n, ast.Name)}:
                derived |= {ast.unparse(target) for target in node.targets}
    return any(
        isinstance(node, ast.Call)
        and operation in ast.unparse(node.func)
        and derived & {n.id for a in node.args[:1] for n in ast.walk(a) if isinstance(n, ast.Name)}
        for node in ast.walk(kernel)
    )


def axes_in(function: ast.FunctionDef) -> dict[str, dict[int, str]]:
    """From `M, K = a.shape` and `N = b.shape[1]`."""
    axes: dict[str, dict[int, str]] = {}
    for node in ast.walk(function):
        if not isinstance(node, ast.Assign):
            continue
        target, value = node.targets[0], node.value
        both = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
        for left, right in zip(target.elts, value.elts) if both else [(target, value)]:  # type: ignore[attr-defined]
            text = ast.unparse(right).replace(".size()", ".shape").replace(".size(", ".shape[")
            tensor, found, index = text.partition(".shape")
            if found and not index and isinstance(left, ast.Tuple):
                axes[tensor] = {i: ast.unparse(name) for i, name in enumerate(left.elts)}
            elif index[1:-1].lstrip("-").isdigit() and isinstance(left, ast.Name):
                axes.setdefault(tensor, {})[int(index[1:-1])] = left.id
    return axes


def describe(function: ast.FunctionDef, kernels: dict[str, Any]) -> dict[str, Any]:
    text, axes = ast.unparse(function), axes_in(function)
    parameters = function.args.args + function.args.kwonlyargs
    padding = [None] * (len(function.args.args) - len(function.args.defaults))
    defaults = [*padding, *function.args.defaults, *function.args.kw_defaults]
    uses: dict[str, set[str]] = {"load": set(), "store": set(), "atomic_": set()}
    for kernel, call in launches_in(function, kernels):
        given = [*zip([a.arg for a in kernel.args.args], call.args)]
        for name, value in given + [(k.arg, k.value) for k in call.keywords if k.arg]:
            for operation, names in uses.items():
                if is_pointer(kernel, name) and reached(kernel, name, operation):
                    names.add(ast.unparse(value))
    stored = uses["store"] | uses["atomic_"]
    tensors, keys, knobs = {}, [], {}
    for parameter, default in zip(parameters, defaults):
        name, annotation = parameter.arg, ast.unparse(parameter.annotation or ast.Constant(""))
        if default is not None:
            if name.isupper() and isinstance(default, ast.Constant):
                knobs[name] = default.value
        elif "Tensor" in annotation or f"{name}." in text or name in stored | uses["load"]:
            reads = name in uses["load"] | uses["atomic_"]
            role = "in" if name not in stored else "inout" if reads else "out"
            tensors[name] = {"role": role, "axes": axes.get(name, {})}
        else:
            keys.append(name)
    made = {
        ast.unparse(node.targets[0]): node.value
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    }
    returns = [node.value for node in statements_of(function) if isinstance(node, ast.Return)]
    returned = getattr(returns[-1], "elts", [returns[-1]]) if returns and returns[-1] else []
    for i, node in enumerate(returned):
        name = node.id if isinstance(node, ast.Name) else f"result{i or ''}"
        if name not in tensors:
            tensors[name] = {"role": "out", "axes": {}, **made_as(made.get(name))}
    launched = [{"name": k.name, "line": k.lineno} for k, _ in launches_in(function, kernels)]
    return {
        "name": function.name,
        "tensors": tensors,
        "keys": keys,
        "knobs": knobs,
        "kernels": launched,
    }


def is_pointer(kernel: ast.FunctionDef, name: str) -> bool:
    """Whether it starts an address: it is the leftmost term of a sum, or is given whole."""
    for node in ast.walk(kernel):
        first: Any = node.args[0] if isinstance(node, ast.Call) and node.args else None
        first = node.value if isinstance(node, ast.Assign) else first
        is_sum = isinstance(first, ast.BinOp)
        while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Add):
            first = first.left
        direct = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("load", "store"))
        if isinstance(first, ast.Name) and first.id == name and (is_sum or direct):
            return True
    return False


def made_as(call: Any) -> dict[str, Any]:
    if not call or not call.args:
        return {}
    maker = ast.unparse(call.func).split(".")[-1]
    dtypes = [ast.unparse(k.value).split(".")[-1] for k in call.keywords if k.arg == "dtype"]
    found: dict[str, Any] = {"dtype": DTYPES.get(dtypes[0])} if dtypes else {}
    if maker.endswith("_like"):
        found["like"] = ast.unparse(call.args[0])
    elif maker in MAKERS:
        found["axes"] = dict(enumerate(map(ast.unparse, getattr(call.args[0], "elts", call.args))))
    return found


def outline(path: str) -> dict[str, Any]:
    try:
        with tokenize.open(path) as file:
            tree = ast.parse(file.read(), path)
    except (SyntaxError, ValueError) as error:
        return {"error": str(error)}
    defined = [forward_of(n) if isinstance(n, ast.ClassDef) else n for n in statements_of(tree)]
    functions = [node for node in defined if isinstance(node, ast.FunctionDef)]
    kernels = {function.name: function for function in functions if is_kernel(function)}
    hosts = [one for one in functions if not is_kernel(one) and launches_in(one, kernels)]
    return {"kernels": list(kernels), "hosts": [describe(one, kernels) for one in hosts]}


print(json.dumps(outline(sys.argv[1])))
