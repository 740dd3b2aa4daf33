"""The cross-check of the engines, and the slow, plain solvers that share no code with them."""
