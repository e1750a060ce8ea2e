"""Runs a script under PyTorch's profiler: TRACE (SCRIPT | -m MODULE | -c CODE) ARGS."""

import os
import runpy
import sys


def run(target: str, rest: list[str]) -> None:
    if target == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif target == "-c":
        sys.argv = ["-c", *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = [target, *rest]
        runpy.run_path(target, run_name="__main__")


def main() -> None:
    trace, target, *rest = sys.argv[1:]
    is_script = target not in ("-m", "-c")
    sys.path[0] = os.path.dirname(os.path.abspath(target)) if is_script else os.getcwd()
    from torch.profiler import profile

    recording = profile(record_shapes=True)
    recording.start()
    try:
        run(target, rest)
    finally:
        recording.stop()
        recording.export_chrome_trace(trace)


if __name__ == "__main__":
    main()
