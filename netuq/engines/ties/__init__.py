"""Runs whose outcome hangs on rounding."""
