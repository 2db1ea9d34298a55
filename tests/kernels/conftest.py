import pytest

from engine.base import cores
from engine.kernels import matmul


@pytest.fixture(params=["plain", "panels", "plain-threads", "panels-threads"])
def machine(request, monkeypatch):
    """Each way of multiplying gives right results on any BLAS, and only its speed depends on the machine."""
    monkeypatch.setattr(cores, "has_small_kernels", lambda: "panels" in request.param)
    monkeypatch.setattr(cores, "_threads", 3 if "threads" in request.param else 1)
    monkeypatch.setattr(matmul, "_SHARED_MULTIPLY_ADDS", 2**16)
    matmul._regions.cache_clear()
    yield
    matmul._regions.cache_clear()
