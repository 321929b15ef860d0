"""Or a new process spends a third of its time on collecting garbage among its imports."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
