import os

# Tests run side by side, where competing BLAS threads only slow each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
