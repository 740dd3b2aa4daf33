"""Qualitative outcomes as data to train on."""
