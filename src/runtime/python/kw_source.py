"""Loads a user's file for its definitions. A script's own run, such as a benchmark, is left out."""

from __future__ import annotations

import ast
import os
import sys
import tokenize
from types import ModuleType
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def parse(path: str) -> ast.Module:
    with tokenize.open(path) as file:
        return ast.parse(file.read(), path)


def names_in(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def made_by(node: ast.AST) -> set[str]:
    """The names that a statement binds. Definitions may stand under an `if` or a `try`."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return {name for part in ast.iter_child_nodes(node) for name in made_by(part)}


def changed_by(node: ast.stmt) -> str | None:
    """The `name` of `name.x = ...`, `name[x] = ...` or `name.x(...)`."""
    part: Any = node.targets[0] if isinstance(node, ast.Assign) else None
    part = getattr(node.value, "func", None) if isinstance(node, ast.Expr) else part
    while isinstance(part, (ast.Attribute, ast.Subscript)):
        part = part.value
        if isinstance(part, ast.Name):
            return part.id
    return None


def needed(tree: ast.Module, wanted: set[str]) -> list[ast.stmt]:
    """What the wanted names use, and what may set that up. Whatever calls them is left out."""
    used = set(wanted)
    makes = [(node, made_by(node)) for node in tree.body]
    for _ in tree.body:
        before = len(used)
        used |= {name for node, made in makes if made & used for name in names_in(node, ast.Load)}
        if len(used) == before:
            break
    last = max((i for i, (_, made) in enumerate(makes) if made & used), default=len(makes))
    kept, left_out = [], set(wanted)
    for i, (node, made) in enumerate(makes):
        runs = not isinstance(node, DEFINITIONS) and names_in(node, ast.Load) & left_out
        sets_up = (i < last or changed_by(node) in used) and not runs
        if made & used or isinstance(node, (ast.Import, ast.ImportFrom)) or sets_up:
            kept.append(node)
        else:
            left_out |= made
    read = wanted.union(*(names_in(node, ast.Load) for node in kept))
    return [tolerant(node, read) for node in kept]


def tolerant(node: ast.stmt, read: set[str]) -> ast.stmt:
    """An import that serves only what is left out, such as a plot or a test, may fail."""
    if not isinstance(node, (ast.Import, ast.ImportFrom)):
        return node
    bound = {(alias.asname or alias.name).split(".")[0] for alias in node.names}
    if bound & (read | {"*"}) or getattr(node, "module", None) == "__future__":
        return node
    guard: Any = ast.parse("try: pass\nexcept ImportError: pass").body[0]
    guard.body = [node]
    return guard


def package_of(path: str) -> tuple[str, str]:
    """The dotted name of the file's package, if it has one, and the folder above that."""
    folder, parts = os.path.dirname(path), []
    while os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder):
        folder, name = os.path.split(folder)
        parts.append(name)
    return ".".join(reversed(parts)), folder


def constants_of(tree: ast.Module) -> list[tuple[str, str, ast.Constant]]:
    """The whole numbers that the file assigns at its top level, each with its variable and its key.
    Those of `shape = (2, 3)` have the keys shape0 and shape1."""
    pairs: list[tuple[Any, Any]] = []
    for node in tree.body:
        for target in node.targets if isinstance(node, ast.Assign) else []:
            value = node.value  # type: ignore[attr-defined]
            both = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            pairs += zip(target.elts, value.elts) if both else [(target, value)]  # type: ignore[attr-defined]
    found = []
    for target, value in pairs:
        parts = getattr(value, "elts", [value])
        are_whole = all(type(getattr(part, "value", None)) is int for part in parts)
        if isinstance(target, ast.Name) and are_whole:
            keys = [f"{target.id}{i if hasattr(value, 'elts') else ''}" for i in range(len(parts))]
            found += [(target.id, key, part) for key, part in zip(keys, parts)]
    return found


def folded(tree: ast.Module) -> ast.Module:
    """Makes constants of `N = 2048 * 2` and `shape = (2048 * 2,)`."""

    def fold(node: Any) -> Any:
        if isinstance(node, (ast.Tuple, ast.List)):
            node.elts = [fold(part) for part in node.elts]
        elif all(isinstance(n, (ast.BinOp, ast.Constant, ast.operator)) for n in ast.walk(node)):
            value = eval(compile(ast.Expression(node), "", "eval"))
            return ast.copy_location(ast.Constant(value), node)
        return node

    for node in tree.body:
        if isinstance(node, ast.Assign):
            node.value = fold(node.value)
    return tree


def load_module(path: str, wanted: set[str] | None, sizes: dict[str, Any] | None = None) -> Any:
    """With no names wanted, all of it runs. `sizes` replaces constants."""
    tree = folded(parse(path))
    for _, key, constant in constants_of(tree):
        constant.value = (sizes or {}).get(key, constant.value)
    package, top = package_of(path)
    if top not in sys.path:
        sys.path.insert(0, top)
    if os.path.dirname(path) not in sys.path:
        sys.path.append(os.path.dirname(path))
    module = ModuleType(f"kernelwright_{len(sys.modules)}")
    module.__file__, module.__package__ = path, package
    sys.modules[module.__name__] = module
    tree.body = needed(tree, wanted) if wanted else tree.body
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    return module
