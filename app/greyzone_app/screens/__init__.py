"""Widgets that show state and forward intent."""
