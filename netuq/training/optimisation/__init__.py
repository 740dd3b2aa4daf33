"""The search for the best parameter values: local descents, and many starts of them."""
