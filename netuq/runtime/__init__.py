"""Where work runs: blocks, workers and checkpoints."""
