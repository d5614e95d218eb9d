"""Plots and animations of NumPy arrays."""
