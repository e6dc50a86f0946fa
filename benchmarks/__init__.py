"""Each module runs by itself: `python -m benchmarks.speed`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
