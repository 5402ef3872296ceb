"""The `greyzone` command."""
