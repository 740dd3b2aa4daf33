"""PEtab problems."""
