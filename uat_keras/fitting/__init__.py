"""`fit`: stepwise selection of a sum of components for measurements along one axis.

Read in this order: `fit`, `selection`, `search`, `moves`, `scoring`, `components/base`.

Throughout, t is x scaled to [0, 1] and z is y scaled to about [−1, 1]. Frequencies are in cycles
over that range of t. Deviances and penalties are in units of −2·ln(likelihood).
"""
