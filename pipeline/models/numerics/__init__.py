"""Special functions, root finding and quadrature on arrays. Nothing here knows of a model."""
