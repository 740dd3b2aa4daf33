"""MaBoSS's stochastic Boolean models."""
