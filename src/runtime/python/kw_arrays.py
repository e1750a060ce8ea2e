"""Runs a reference on NumPy arrays, which needs no PyTorch. Floats arrive as float64."""

from __future__ import annotations

from typing import Any

from kw_calls import DTYPES, bind, by_name


def read_array(spec: dict[str, Any]) -> Any:
    import numpy as np

    stored = np.fromfile(spec["file"], dtype=DTYPES[spec["dtype"]])
    view = spec.get("view")
    if not view:
        return stored.reshape(spec["shape"])
    steps = [stride * stored.itemsize for stride in view["strides"]]
    return np.lib.stride_tricks.as_strided(stored, view["shape"], steps)


def write_array(value: Any, path: str) -> dict[str, Any]:
    import numpy as np

    array = np.asarray(value)
    names = {name: key for key, name in reversed(DTYPES.items())}
    if array.dtype.name not in names:
        array = array.astype("float64")
    array.tofile(path)
    return {"dtype": names[array.dtype.name], "count": array.size}


def run_on_arrays(
    function: Any, shape: dict[str, Any], specs: dict[str, Any], outputs: dict[str, str]
) -> dict[str, Any]:
    arrays = {name: read_array(spec) for name, spec in specs.items()}
    results = {**arrays, **by_name(bind(function, {**shape, **arrays})[1], outputs)}
    return {name: write_array(results[name], at) for name, at in outputs.items() if name in results}
