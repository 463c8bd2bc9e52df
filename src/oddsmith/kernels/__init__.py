"""The compiled loops: the only Numba code in the package.

A *storage* (`rows`, `columns`, `csr`) knows how to multiply by a few rows of the design, and a
*link* (`links`) turns their linear predictors into residuals. `passes` joins any storage with any
link, so that each row is fetched from memory once. Kernels release the GIL and start no threads.
"""
