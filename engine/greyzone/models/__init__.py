"""Model versions on disk, and their cards."""
