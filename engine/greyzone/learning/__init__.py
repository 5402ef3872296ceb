"""Learning methods, networks and metrics, independent of anatomy."""
