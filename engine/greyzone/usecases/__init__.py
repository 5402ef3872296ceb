"""What a user can do. The app and the command line are thin fronts on this package."""
