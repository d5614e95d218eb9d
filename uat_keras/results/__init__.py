"""`Network`, `Fit` and `Law`: what the searches return, behind the one interface in `base`."""
