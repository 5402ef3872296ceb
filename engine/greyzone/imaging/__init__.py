"""Volumes and their geometry: reading, writing, caching, resampling and registration."""
