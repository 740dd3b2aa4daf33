"""Stable states, cycles and cell fates, and the Boolean attractors beside them."""
