"""Bytes to tables of numbers. The server and the command line share these readers, and neither needs Numba."""
