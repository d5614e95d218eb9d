"""Networks whose weights are computed from a function, as in Bernstein's article."""
