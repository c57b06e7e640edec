"""The networks that grade slices: the model folder, and running it on ONNX Runtime or, with CUDA, on torch."""

from bapl.network.card import ModelCard
from bapl.network.model import DEFAULT_MODEL, Model, Prediction, bundled_models, load_model

__all__ = ["DEFAULT_MODEL", "Model", "ModelCard", "Prediction", "bundled_models", "load_model"]
