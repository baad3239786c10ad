"""The `pavestream` command."""
