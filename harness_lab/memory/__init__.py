"""Long-term memory: notes on disk, recalled by recency, importance and relevance."""
