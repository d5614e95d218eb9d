"""The types of component that `fit` selects from, one in each file.

To add a type, subclass `shape.Shape` with a formula and its initial guesses (or `peak.Peak`, which
has the guesses), and list it here. Add its count to the signature of `fit`, and pass it on to
`validate_counts`. Its derivatives, text, Keras model, saved form and flag follow from the formula.
"""

from .base import Component
from .exponential import Exponential
from .gaussian import Gaussian
from .hill import Hill
from .kink import Kink
from .lorentzian import Lorentzian
from .onset import Onset
from .polynomial import PolynomialTrend
from .power import PowerLaw
from .pulse import Pulse
from .sigmoid import Sigmoid
from .step import Step
from .voigt import PseudoVoigt
from .wave.component import Wave

COMPONENT_TYPES: list[type[Component]] = [
    Wave,
    PolynomialTrend,
    Kink,
    PowerLaw,
    Exponential,
    Gaussian,
    Lorentzian,
    Sigmoid,
    Step,
    Hill,
    PseudoVoigt,
    Onset,
    Pulse,
]
# An option that several types share, such as "peaks", maps to the first of them.
TYPES_BY_OPTION = {
    option: next(first for first in COMPONENT_TYPES if option in first.OPTIONS)
    for cls in COMPONENT_TYPES
    for option in cls.OPTIONS
}
