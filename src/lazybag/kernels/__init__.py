"""The compiled loops. No other package imports numba.

Importing a module here compiles its kernels, or loads them from numba's cache, for one exact
signature each. So import it late, and from the main thread.
"""
