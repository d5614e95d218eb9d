"""`fit` and `discover` as scikit-learn regressors. They need the `sklearn` extra."""
