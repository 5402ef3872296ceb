"""Registration on sampled points, so that its cost hardly grows with the scan."""
