"""How accuracy depends on the logic."""
