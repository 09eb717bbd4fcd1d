"""Models score the POIs that a user might visit next."""
