"""Writes the few ONNX messages that a convolutional network needs, with the field numbers of onnx.proto.

The graph is made here and not read from the model folder, so a folder can hold nothing but numbers. The `onnx` package
would do the same, at the price of one more package to install into Slicer and to import at every start.
"""

from collections.abc import Sequence

import numpy as np

from bapl.volume import Array

INPUT = "images"
_IR_VERSION, _OPSET = 8, 17
_FLOAT, _EXTERNAL = 1, 1
_ATTRIBUTE_INT, _ATTRIBUTE_INTS = 2, 7


class Graph:
    """Collects nodes. Arrays among their inputs go to `constants`, which ONNX Runtime takes from memory."""

    def __init__(self) -> None:
        self.constants: dict[str, Array] = {}
        self._nodes: list[bytes] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: int | Sequence[int]) -> str:
        """Append a node and return the name of its output."""
        output = f"n{len(self._nodes)}"
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        described = [_attribute(name, value) for name, value in attributes.items()]
        self._nodes.append(_field(1, *names) + _field(2, output) + _field(4, operator) + _field(5, *described))
        return output

    def serialised(self, output: str, input_shape: tuple[int, ...]) -> bytes:
        """A model from any number of images of `input_shape`, channels first, to `output`."""
        tensors = [_placeholder(name, values.shape) for name, values in self.constants.items()]
        shape = _field(1, _field(2, "batch"), *(_field(1, length) for length in input_shape))
        graph = (
            _field(1, *self._nodes)
            + _field(2, "network")
            + _field(5, *tensors)
            + _field(11, _value(INPUT, _field(2, shape)))
            + _field(12, _value(output))
        )
        return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET))

    def _constant(self, values: Array) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.ascontiguousarray(values, np.float32)
        return name


def _attribute(name: str, value: int | Sequence[int]) -> bytes:
    if isinstance(value, int):
        return _field(1, name) + _field(3, value) + _field(20, _ATTRIBUTE_INT)
    return _field(1, name) + _field(8, *value) + _field(20, _ATTRIBUTE_INTS)


def _placeholder(name: str, shape: tuple[int, ...]) -> bytes:
    location = _field(1, "location") + _field(2, "memory")
    return _field(1, *shape) + _field(2, _FLOAT) + _field(8, name) + _field(13, location) + _field(14, _EXTERNAL)


def _value(name: str, shape: bytes = b"") -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + shape))


def _field(number: int, *values: int | str | bytes) -> bytes:
    """A protocol buffer field, repeated for each value."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
