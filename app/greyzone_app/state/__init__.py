"""Plain models with signals. They hold what the window shows, and call the use cases off its thread."""
