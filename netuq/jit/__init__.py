"""Compiling kernels with Numba, on explicit vectors."""
