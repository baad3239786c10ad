"""The density rodeo of Liu, Lafferty and Wasserman: bandwidths and relevant axes at query points."""

from pavestream.rodeo.local import Rodeo
from pavestream.rodeo.result import RodeoResult

__all__ = ["Rodeo", "RodeoResult"]
