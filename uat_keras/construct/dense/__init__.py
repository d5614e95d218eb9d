"""`approximate` for smooth activations and for several inputs.

Read `search` first, and then `refinement`, which is one of its rounds. A round samples the function
through `box`, draws new neurons from `candidates`, and selects and optimizes them with `solver`.
A network is accepted only after `verification`.
"""
