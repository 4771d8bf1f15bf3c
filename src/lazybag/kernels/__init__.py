"""The compiled loops. No other package imports numba.

``batch_*`` train in mini-batches, ``online_*`` a row at a time, and ``predict_*`` use a fitted bag.
``products`` multiplies their matrices, and ``objectives`` and ``shuffle`` serve both trainers.
The rest is what kernels are built with.

Importing a module here compiles its kernels, or loads them from numba's cache, for one exact
signature each. So import it late, and from the main thread.
"""
