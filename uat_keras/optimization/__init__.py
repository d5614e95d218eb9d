"""Parameter estimation, shared by every search.

`levenberg_marquardt` is the nonlinear least-squares solver, and `variable_projection` eliminates
the linear parameters before it runs. `linear` has the QR factorization and the covariance.
`correlation` and `autocorrelation` describe the noise, and `threads` limits BLAS while they run.
"""
