"""Tables as people save them: designs, experiments and measurements."""
