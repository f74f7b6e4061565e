"""From a Dataset to conclusions, and searches that drive the simulator."""
