"""What the rules with a smooth prediction share: targets, laws on the line, and their reading."""

from finetti._recursive._law import SmoothLaw
from finetti._recursive._reading import LINE_TARGETS, Drawn, LineFutures, read_drawn, read_line
from finetti._recursive._targets import Density, MeanResponse, Modes

__all__ = [
    "LINE_TARGETS",
    "Density",
    "Drawn",
    "LineFutures",
    "MeanResponse",
    "Modes",
    "SmoothLaw",
    "read_drawn",
    "read_line",
]
