"""The formulas that models, filters and rerankers share."""
