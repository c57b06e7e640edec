"""Training with the paper's joint loss. Importing this package, or its settings, does not import torch."""

from bapl_train.training.settings import Settings

__all__ = ["Settings"]
