"""From a request to a list: the best permitted POIs, the rules, the reranker and the top-up."""
