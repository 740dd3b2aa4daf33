"""SBML core, and the formats that wrap it."""
