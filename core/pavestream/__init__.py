"""Streaming multivariate density estimation in bounded memory."""
