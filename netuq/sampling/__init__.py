"""Distributions, draws, designs and Metropolis steps."""
