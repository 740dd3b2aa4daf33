"""GINsim's logical models, with their named states and perturbations."""
