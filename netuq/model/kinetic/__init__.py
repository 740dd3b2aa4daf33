"""Kinetic models: their equations, events and switches."""
