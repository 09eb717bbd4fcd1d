"""The jobs from end to end: each reads, computes and writes."""
