"""Slow, plain solvers that share no code with the engines, and by which the referee judges them."""
