"""Reasons to keep yesterday's lists."""
