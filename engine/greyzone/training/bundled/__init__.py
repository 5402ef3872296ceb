"""Recipes that rebuild the bundled models from public data, and measure them for their model cards."""
