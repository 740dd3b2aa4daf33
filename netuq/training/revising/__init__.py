"""Revisions of a network: the evidence for each, and their ranking."""
