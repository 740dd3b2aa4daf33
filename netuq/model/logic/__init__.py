"""Logic networks: their species, reactions, gates and rules."""
