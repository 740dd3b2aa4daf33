"""Validation accuracy over the samples of a design."""
