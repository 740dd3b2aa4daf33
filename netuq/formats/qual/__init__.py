"""SBML-qual: Boolean and multi-valued models."""
