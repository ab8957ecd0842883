"""The kernels on a CPU, in Numba."""
