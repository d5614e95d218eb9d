"""`expression`: a Keras model as a SymPy formula."""
