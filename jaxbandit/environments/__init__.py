"""Where losses come from: coins, continuous noise, adversaries and tables."""
