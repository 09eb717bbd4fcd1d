"""Splits, metrics, significance tests and the search for settings."""
