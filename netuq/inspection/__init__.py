"""Describing, checking and drawing a model."""
