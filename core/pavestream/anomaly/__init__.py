"""Calibrated anomaly scores, and the columns behind them, from a weighted sample."""

from pavestream.anomaly.scorer import Scorer

__all__ = ["Scorer"]
