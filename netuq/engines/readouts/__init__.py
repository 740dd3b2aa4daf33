"""Readouts that are formulas, or features of a curve, worked out above the engines."""
