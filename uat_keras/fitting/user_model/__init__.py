"""A user's own model, fitted without initial values.

`syntax` and `tracing` turn text and Python functions into a `curves.Curve`, and `constraints` has
`fixed`, `bounds` and `initial`. `search` refines the `initial_guesses` as a batch, with the linear
parameters projected out (`problem`) and on few rows at first (`reduction`). `symmetry` picks the
conventional one of equivalent solutions. `model` presents the result to `estimation`, with the
warnings of `diagnostics`. `built_in` refits selected terms under constraints, and `shared` fits
several groups jointly.
"""
