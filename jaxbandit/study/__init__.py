"""From settings to a labelled Dataset: cells, batches, workers and results."""
