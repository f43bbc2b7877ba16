"""SciPy's ndimage, on any device and for arrays of any size.

NumPy's arrays give NumPy's, Ferry's arrays and files give deferred ones, and Dask's and xarray's
give their own kind.
"""

from ._left_out import (
    distance_transform_bf,
    generic_filter,
    generic_filter1d,
    generic_gradient_magnitude,
    generic_laplace,
    geometric_transform,
    labeled_comprehension,
    vectorized_filter,
    watershed_ift,
)
from ._structures import generate_binary_structure

__all__ = [
    "distance_transform_bf",
    "generate_binary_structure",
    "generic_filter",
    "generic_filter1d",
    "generic_gradient_magnitude",
    "generic_laplace",
    "geometric_transform",
    "labeled_comprehension",
    "vectorized_filter",
    "watershed_ift",
]
