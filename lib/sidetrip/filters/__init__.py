"""Filters drop candidates before they are ranked."""
