"""The universal approximation theorem as something to run, watch and use.

Names load on first use, so that nothing imports TensorFlow until it is needed.
"""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed once, in __init__.pyi, where editors and type checkers see them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# These need the `sklearn` extra, which a star import must not.
__all__ = [name for name in __all__ if not name.endswith("Regressor")]
