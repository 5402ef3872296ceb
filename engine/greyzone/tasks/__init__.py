"""What Greyzone reads: one folder for each task, behind the `Task` protocol."""
