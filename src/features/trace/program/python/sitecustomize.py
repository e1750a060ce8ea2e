"""Python runs this at its start. Once PyTorch is imported, it brings kw_pytorch.py in."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(__file__)


class AfterTorch:
    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        spec: Any = importlib.util.find_spec(name)
        self.searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def then_watch(module: Any) -> None:
                execute(module)
                sys.path.append(HERE)
                importlib.import_module("kw_pytorch")
                sys.path.remove(HERE)

            spec.loader.exec_module = then_watch
        return spec

    searching = False


sys.dont_write_bytecode = True
sys.path[:] = [folder for folder in sys.path if folder != HERE]
sys.meta_path.insert(0, AfterTorch())
# This file hides the installation's own, which must run too.
ours = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, ours)
