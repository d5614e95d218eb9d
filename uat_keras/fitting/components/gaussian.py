"""The Gaussian peak."""

from ...expressions.terms import Quantity
from .peak import Peak


class Gaussian(Peak):
    """`width` is the standard deviation."""

    NAME = "Gaussian peak"
    FORMULA = "exp(-((x - centre)/width)**2/2)"
    DERIVED = {
        "fwhm": Quantity("FWHM", "length", "width*sqrt(8*log(2))"),
        "area": Quantity("area", "", "height*width*sqrt(2*pi)"),
    }
    OPTIONS = Peak.OPTIONS | {"gaussians": "number of Gaussian peaks"}
