"""The pavestream server, its stores and the command line."""
