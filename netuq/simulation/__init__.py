"""Time courses and steady states of one model."""
