"""Screens: one model under many perturbations."""
