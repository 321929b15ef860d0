"""Multi-label image classification that says, for each label, how sure it is and why.

The names in `__all__` are the public interface. Each is imported on first use, so that
`import labelwise` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelwise.data.manifest import Manifest, Splits
    from labelwise.errors import LabelwiseError
    from labelwise.uncertainty.beta import Beta
    from labelwise.uncertainty.dirichlet import Dirichlet
    from labelwise.uncertainty.heads import Head
    from labelwise.uncertainty.losses import BCELoss, DirichletLoss, GibbsLoss, Loss, TypeIILoss
    from labelwise.workflows.fit import fit
    from labelwise.workflows.load import load

__all__ = [
    "BCELoss",
    "Beta",
    "Dirichlet",
    "DirichletLoss",
    "GibbsLoss",
    "Head",
    "LabelwiseError",
    "Loss",
    "Manifest",
    "Splits",
    "TypeIILoss",
    "fit",
    "load",
]

_MODULES = {
    "BCELoss": "uncertainty.losses",
    "Beta": "uncertainty.beta",
    "Dirichlet": "uncertainty.dirichlet",
    "DirichletLoss": "uncertainty.losses",
    "GibbsLoss": "uncertainty.losses",
    "Head": "uncertainty.heads",
    "LabelwiseError": "errors",
    "Loss": "uncertainty.losses",
    "Manifest": "data.manifest",
    "Splits": "data.manifest",
    "TypeIILoss": "uncertainty.losses",
    "fit": "workflows.fit",
    "load": "workflows.load",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'labelwise' has no attribute {name!r}")
    return getattr(import_module(f"labelwise.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
