"""A problem in KernelBench's convention: Model, get_inputs and get_init_inputs, and a ModelNew."""

from __future__ import annotations

import ast
import functools
import inspect
from contextlib import nullcontext
from typing import Any

from kw_as_if_cuda import call_on
from kw_calls import DTYPES
from kw_source import constants_of, folded, load_module, names_in, needed, parse

PROBLEM = {"Model", "get_inputs", "get_init_inputs"}
WEIGHTS_SEED = 42
LEAST_SIZE = 8


def sizes_of(path: str) -> dict[str, int]:
    """The constants that the inputs and the model's arguments depend on."""
    tree = folded(parse(path))
    makers = needed(tree, PROBLEM - {"Model"})
    relevant = [n for n in makers if getattr(n, "name", "get_inputs") in PROBLEM - {"Model"}]
    used = {name for node in relevant for name in names_in(node, ast.Load)}
    return {key: int(one.value) for name, key, one in constants_of(tree) if name in used}  # type: ignore[arg-type]


def placed(torch: Any, device: str, wide: bool = False) -> Any:
    """A mode in which whatever asks for CUDA gets this device. If it is `wide`, what a model
    draws, makes or casts on its way joins it in float64."""

    class Placed(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = call_on(torch, device, function, args, kwargs)
            widens = wide and torch.is_tensor(result) and result.is_floating_point()
            return result.double() if widens else result

    return Placed()


def built(torch: Any, model: Any, problem: Any) -> Any:
    """Both models draw their weights from one seed, as KernelBench has them do."""
    torch.manual_seed(WEIGHTS_SEED)
    arguments = problem.get_init_inputs()
    torch.manual_seed(WEIGHTS_SEED)
    return model(*arguments)


def doubled(torch: Any, model: Any) -> Any:
    """With the tensors that it holds as plain attributes."""
    for module in model.modules():
        for name, value in list(vars(module).items()):
            if torch.is_tensor(value) and value.is_floating_point():
                setattr(module, name, value.double())
    return model.double()


def flat(torch: Any, result: Any) -> list[Any]:
    listed = result if isinstance(result, (tuple, list)) else [result]
    return [one for one in listed if torch.is_tensor(one)]


class Problem:
    def __init__(self, path: str, sizes: dict[str, Any]) -> None:
        import torch

        self.torch, self.sizes = torch, sizes
        self.module = load_module(path, PROBLEM, sizes)
        self.models: dict[str, Any] = {}

    def names(self, count: int) -> list[str]:
        given = list(inspect.signature(self.module.Model.forward).parameters)[1:]
        taken = {*self.sizes, "seed", "output"}
        names = given if len(given) >= count else [f"input{i}" for i in range(count)]
        return [f"{name}_" if name in taken else name for name in names[:count]]

    def inputs(self, seed: int, device: str = "cpu") -> dict[str, Any]:
        self.torch.manual_seed(seed)
        with placed(self.torch, device):
            values = self.module.get_inputs()
        return dict(zip(self.names(len(values)), values))

    def describe(self) -> dict[str, Any]:
        """On the meta device, where sizes cost nothing, unless the model needs values."""
        torch = self.torch
        names = {getattr(torch, name, None): key for key, name in reversed(DTYPES.items())}

        def on(device: str) -> dict[str, Any]:
            with torch.device(device), placed(torch, device):
                model, inputs = built(torch, self.module.Model, self.module), self.inputs(0, device)
                outputs = flat(torch, model(*inputs.values()))
            tensors = [(n, "in", t) for n, t in inputs.items() if torch.is_tensor(t)]
            tensors += [(f"output{i or ''}", "out", t) for i, t in enumerate(outputs)]
            return {
                "tensors": {
                    name: {"role": role, "dtype": names[t.dtype], "shape": list(t.shape) or [1]}
                    for name, role, t in tensors
                },
                "elements": sum(t.numel() for *_, t in tensors)
                + sum(weight.numel() for weight in model.parameters()),
            }

        try:
            return on("meta")
        except (NotImplementedError, RuntimeError) as error:
            if "meta" not in str(error).lower():
                raise
            return on("cpu")

    @functools.cached_property
    def template(self) -> dict[str, Any]:
        """What is no tensor is the same in every call."""
        return self.inputs(0)

    def call(self, path: str, name: str, tensors: dict[str, Any]) -> list[Any]:
        torch = self.torch
        arguments = [
            tensors[key].reshape(value.shape) if torch.is_tensor(value) else value
            for key, value in self.template.items()
        ]
        device = next(filter(torch.is_tensor, arguments)).device
        is_wide = any(getattr(one, "dtype", None) == torch.float64 for one in arguments)
        on_host = device.type == "cpu"
        if name not in self.models:
            with placed(torch, "cpu") if on_host else nullcontext():
                kind = getattr(load_module(path, {name}, self.sizes), name)
                model = built(torch, kind, self.module)
            self.models[name] = (doubled(torch, model) if is_wide else model).to(device)
        # The reference draws on the host, so seeding a GPU would only cost time.
        if on_host:
            torch.manual_seed(WEIGHTS_SEED)
        is_reference = is_wide and on_host and name == "Model"
        with placed(torch, "cpu", wide=True) if is_reference else nullcontext():
            return flat(torch, self.models[name](*arguments))


@functools.lru_cache(maxsize=4)
def problem_at(path: str, sizes: tuple[tuple[str, Any], ...]) -> Problem:
    return Problem(path, dict(sizes))


def as_function(path: str, name: str) -> Any:
    """The model as a function of tensors and sizes by name. `problem` has the Model."""

    def run(problem: str = path, **values: Any) -> list[Any]:
        sizes = tuple((key, value) for key, value in values.items() if type(value) is int)
        return problem_at(problem, sizes).call(path, name, values)

    return run


def halved_to(size: int, cap: int) -> int:
    return size if size <= cap else halved_to(size // 2, cap)


def shrunk(path: str, sizes: dict[str, int], most: int) -> dict[str, int]:
    """Halves every size to within a cap: the greatest that leaves `most` elements, else the least.
    Small problems are tried first, since even describing a large one can be slow."""
    best, cap = None, LEAST_SIZE
    while best != sizes:
        capped = {key: halved_to(size, cap) for key, size in sizes.items()}
        try:
            elements = Problem(path, capped).describe()["elements"]
        except Exception:
            break
        if best and elements > most:
            break
        best, cap = capped, 2 * cap
    return best or shrunk_singly(path, sizes, most)


def shrunk_singly(path: str, sizes: dict[str, int], most: int) -> dict[str, int]:
    """Halves the greatest size, and those equal to it, for as long as the model takes that."""
    stuck: set[int] = set()
    elements = Problem(path, sizes).describe()["elements"]
    while elements > most and (free := {n for n in sizes.values() if n > LEAST_SIZE} - stuck):
        smaller = {key: n // 2 if n == max(free) else n for key, n in sizes.items()}
        try:
            fewer = Problem(path, smaller).describe()["elements"]
        except Exception:
            fewer = elements
        if fewer < elements:
            sizes, elements = smaller, fewer
        else:
            stuck.add(max(free))
    return sizes
