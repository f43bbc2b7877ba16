"""Interpolation, Fourier filters and binary morphology."""

from .row import Row

ROWS: list[Row] = []
