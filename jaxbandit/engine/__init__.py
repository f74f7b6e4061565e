"""One round, scanned over time and batched over runs, for any learner and environment."""
