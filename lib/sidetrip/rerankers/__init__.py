"""Rerankers choose a list from a model's best candidates."""
