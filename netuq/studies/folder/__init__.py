"""Running a study into a result folder, and reading that back."""
