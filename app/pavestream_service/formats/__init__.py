"""Bytes to tables of numbers. The server and the command line share these readers, which need no Numba."""
