import os
import subprocess
import sys

import pytest

_ASK = """
from inspector.cli import main
main(["check", "sample_models/crop.ms"])
from engine.base import cores
from threadpoolctl import threadpool_info
print(cores.threads(), max([pool["num_threads"] for pool in threadpool_info() if "openblas" in pool["prefix"]] or [1]))
"""


@pytest.mark.parametrize("wanted", [1, 2])
def test_the_command_gives_the_threads_to_the_engine_and_not_to_blas(wanted):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(wanted)}
    printed = subprocess.check_output([sys.executable, "-c", _ASK], env=environment, text=True)
    assert printed.splitlines()[-1] == f"{wanted} 1"
