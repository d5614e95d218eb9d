"""One expression tree for every formula in the package.

`nodes` defines the tree, `functions` what a node may call, and `aliases` what reduces to those.
The other modules each implement one operation on it: parsing, evaluation, differentiation,
algebra, rounding, printing and export to Keras. `terms` defines the named formulas of one input
that a `Network` adds up.
"""
