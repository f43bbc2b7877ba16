"""Imports every module that Array's methods call, or that gives Ferry some of NumPy's functions."""

from .. import fft
from . import namespace, pointwise, printing, protocols, proxies, quantiles

__all__ = ["fft", "namespace", "pointwise", "printing", "protocols", "proxies", "quantiles"]
