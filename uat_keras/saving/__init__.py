"""`load`, and the readers of the formats of earlier releases.

The current format is in `results.schema`. These readers sit above `fitting` and `discovery`,
because the earlier formats stored the state of those searches.
"""
