"""Writes a problem as PEtab. The reader is in `formats/petab`."""
