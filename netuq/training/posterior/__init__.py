"""A posterior, and what follows from it."""
