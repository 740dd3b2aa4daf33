"""Reading, checking and starting a study file."""
