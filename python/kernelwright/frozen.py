"""Answers from the plans that `kw export --torch` wrote, in place of `kw` itself."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch

from .errors import error_of
from .operator import Operator
from .plan import holds


def target_of(device: str) -> tuple[str, int | None]:
    if not device.startswith("cuda"):
        return "cpu", None
    card = torch.cuda.get_device_properties(device)
    return f"sm_{card.major}{card.minor}", card.multi_processor_count


class FrozenPlanner:
    def __init__(self, operators: dict[str, Any], name: str) -> None:
        self.operators, self.description = operators, operators[name]

    def plan(self, call: dict[str, Any]) -> Any:
        name, plans = self.description["name"], self.description["plans"]
        arch, sm_count = target_of(call["device"])
        if arch != plans[0]["arch"] or sm_count not in (None, plans[0]["smCount"]):
            made = f"{plans[0]['arch']} with {plans[0]['smCount']} SMs"
            message = f"{name} was frozen for {made}, and the tensors are on {call['device']}."
            raise error_of("bad-argument", message, "Export it with this device's --tier.")
        for plan in plans:
            inputs = {key for key, one in plan["tensors"].items() if one["role"] != "out"}
            if inputs <= set(call["tensors"]) <= set(plan["tensors"]) and self.fits(plan, call):
                return plan
        given = {key: f"{one['dtype']}{one['shape']}" for key, one in call["tensors"].items()}
        message = f"{name} was not frozen for { ({**given, **call['keys']}) }."
        raise error_of("bad-argument", message, "Export it again with that --shape.")

    def fits(self, plan: Any, call: dict[str, Any]) -> bool:
        tensors = plan["tensors"]
        return all(plan["shape"].get(key) == value for key, value in call["keys"].items()) and all(
            holds(one["dtype"], tensors[key]["dtype"]) and one["shape"] == tensors[key]["shape"]
            for key, one in call["tensors"].items()
        )

    def related(self, operator: str) -> FrozenPlanner:
        return FrozenPlanner(self.operators, operator)


def load_frozen(beside: str) -> Operator:
    folder = Path(beside).parent
    frozen = json.loads((folder / "plans.json").read_text(encoding="utf-8"))
    for operator in frozen["operators"].values():
        for plan in operator["plans"]:
            for launch in plan["launches"]:
                launch["binary"] = str(folder / launch["binary"])
            if plan["cpu"]:
                plan["cpu"]["library"] = str(folder / plan["cpu"]["library"])
    return Operator(FrozenPlanner(frozen["operators"], frozen["main"]))
