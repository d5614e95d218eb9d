"""The articles' experiments, figures and verified claims."""
