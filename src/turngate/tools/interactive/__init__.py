"""Commands that are started in one call and talked to in later ones."""
