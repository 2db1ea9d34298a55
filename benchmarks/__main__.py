"""Measure Sporescope beside the real runtime and its peers, and print Markdown tables.

The networks are built in FOLDER if they are missing. The exit status is 1 if a target is missed.
"""

import argparse
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.networks import RECIPES, network
from benchmarks.rows import markdown

# Per part: its title, and the module and function that take the folder and give its rows.
PARTS = {
    "runtime": ("Beside the real runtime", "speed", "beside_runtime"),
    "onnx": ("Beside onnx.reference", "speed", "beside_onnx"),
    "everyday": ("Edits, large graphs and the command line", "speed", "everyday"),
    "agreement": ("Agreement with the real runtime", "speed", "agreement"),
    "operators": ("Single operators", "operators", "measure"),
    "chores": ("Decoding, saving, comparing and fixing", "chores", "measure"),
    "sizes": ("Formulas and assumed sizes", "sizes", "measure"),
    "precision": ("Float16, audits and notes on values", "precision", "measure"),
    "following": ("Following a cell", "following", "measure"),
    "memory": ("Memory", "footprint", "measure"),
    "growth": ("Growth", "growth", "measure"),
    "features": ("Growth of surgery, formulas and repairs", "features", "growth"),
    "commands": ("Commands on full-size networks", "features", "full_size"),
    "debugger": ("The debugger at 10,000 nodes", "growth", "debugging"),
    "page": ("The page", "page", "measure"),
}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="outside the repository: it takes about 1 GB")
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}: choose from {', '.join(PARTS)}")
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for name in RECIPES:
        network(folder, name)

    threadpool_limits(1)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the processes that are started from here
    kernels = ", ".join(f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in threadpool_info())
    print(f"Python {platform.python_version()}, numpy {np.__version__}, {kernels}, one thread.")
    missed = False
    for title, module, function in (PARTS[part] for part in options.parts or PARTS):
        rows = list(getattr(import_module(f"benchmarks.{module}"), function)(folder))
        print(f"\n## {title}\n\n{markdown(rows)}", flush=True)
        missed |= any(row.missed for row in rows)
    return missed


if __name__ == "__main__":
    sys.exit(main())
