"""`discover`: symbolic regression by sparse linear regression and best-first search.

Read in this order: `discover`, `problem`, `tree`, `search`; then `transforms` and `moves`, which
propose trees, `noise` and `scoring`, which judge them, and `reporting`.

The search works on its own normal form (`tree`), whose numbers can be evaluated in batches.
`conversion` turns the result into an `Expression`. Scores are description lengths, in units of
−2·ln(probability).
"""
