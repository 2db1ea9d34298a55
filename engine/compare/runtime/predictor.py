"""`predictor.py SECONDS THREADS REPEAT MODEL.ms INPUTS.npz OUTPUTS.npz` runs a model, and prints JSON.

The three paths may be given any number of times. Each model gets a process of its own, since it may crash or hang.
This runs under the runtime's Python, which may be as old as 3.7.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import time
from typing import Any

import mindspore_lite as lite
import numpy as np


def predict(threads: int, repeat: int, path: str, inputs: str, outputs: str) -> dict[str, Any]:
    context = lite.Context()
    context.target = ["cpu"]
    context.cpu.thread_num = threads
    arrays = list(np.load(inputs).values())
    model = lite.Model()
    shapes = [list(array.shape) for array in arrays]
    start = time.perf_counter()
    model.build_from_file(path, lite.ModelType.MINDIR_LITE, context)
    if shapes != [list(tensor.shape) for tensor in model.get_inputs()]:
        model.resize(model.get_inputs(), shapes)
    load = time.perf_counter() - start
    tensors = model.get_inputs()
    runs = []
    for _ in range(repeat):
        for tensor, array in zip(tensors, arrays):
            tensor.set_data_from_numpy(array)
        start = time.perf_counter()
        results = model.predict(tensors)
        runs.append(time.perf_counter() - start)
    np.savez(outputs, *[tensor.get_data_to_numpy() for tensor in results])
    return {"verdict": "ok", "load_ms": load * 1e3, "run_ms": min(runs) * 1e3}


def isolated(seconds: int, threads: int, repeat: int, *paths: str) -> dict[str, Any]:
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile("w+") as answer:
        child = os.fork()
        if child == 0:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            signal.alarm(seconds)
            try:
                json.dump(predict(threads, repeat, *paths), answer)
            except (RuntimeError, TypeError, ValueError):
                json.dump({"verdict": "rejected"}, answer)
            answer.flush()
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        log.seek(0)
        errors = [line for line in log.read().decode(errors="replace").splitlines() if "[ERROR]" in line]
        result = json.load(answer) if status == 0 else {"verdict": "crashed"}
        if status == signal.SIGALRM:
            return dict(result, log=f"It hangs for {seconds} s.")
        return dict(result, log=errors[0].partition("[mindspore")[2].split("] ", 2)[-1] if errors else "")


if __name__ == "__main__":
    seconds, threads, repeat = map(int, sys.argv[1:4])
    for first in range(4, len(sys.argv), 3):
        print(json.dumps(isolated(seconds, threads, repeat, *sys.argv[first : first + 3])), flush=True)
