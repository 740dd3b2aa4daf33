"""What to train: a model, its data and its priors."""
