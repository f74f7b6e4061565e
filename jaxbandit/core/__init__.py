"""What every layer shares: settings, grids, protocols, random draws and accurate sums."""
