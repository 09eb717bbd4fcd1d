"""Settings, their loading, and the registry of models, filters and rerankers."""
