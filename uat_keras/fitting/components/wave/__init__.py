"""The periodic component: a fundamental with its harmonics, optionally damped or chirped."""
