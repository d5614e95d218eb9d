"""The Lorentzian peak, the line shape of a resonance."""

from ...expressions.terms import Quantity
from .peak import Peak


class Lorentzian(Peak):
    """`width` is the half width at half maximum."""

    NAME = "Lorentzian peak"
    FORMULA = "1/(1 + ((x - centre)/width)**2)"
    DERIVED = {
        "fwhm": Quantity("FWHM", "length", "2*width"),
        "area": Quantity("area", "", "pi*height*width"),
    }
    OPTIONS = Peak.OPTIONS | {"lorentzians": "number of Lorentzian peaks"}
