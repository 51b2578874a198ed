"""Sparse clustering by minimum logistic entropy.

Names are imported on first use, so the mathematics does not wait for scikit-learn or pandas.
The list of public names is in ``__init__.pyi``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
