"""Training Keras models by gradient descent, as in Adam's article."""
