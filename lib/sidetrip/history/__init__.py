"""Checked rows turned into a history: one description of each POI, one home for each user."""
