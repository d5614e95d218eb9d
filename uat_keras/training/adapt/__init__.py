"""`adapt`: data-dependent initialization of a model."""
