"""Runs a backbone on the CPU."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bapl.network.card import Backbone
from bapl.network.onnx_backbones import build_graph
from bapl.network.onnx_graph import INPUT
from bapl.volume import Array

_SLICES_PER_RUN = 2
_MAX_THREADS = 8


class OnnxRuntime:
    """Threads take whole slices rather than parts of a layer: none waits or spins, and their number changes no bit."""

    def __init__(self, backbone: Backbone, weights: Mapping[str, Array], size: int) -> None:
        # ONNX Runtime reports to its maker by default. Only the variable stops that from the start, so it precedes
        # the import; the call covers Windows' own tracing, and a runtime that was already loaded.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        graph, output = build_graph(backbone, weights)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # failures arrive as exceptions
        self._constants = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.constants.values()]
        options.add_external_initializers(list(graph.constants), self._constants)
        self._session = onnxruntime.InferenceSession(
            graph.serialised(output, size), options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def feature_maps(self, images: Array) -> Array:
        parts = [images[start : start + _SLICES_PER_RUN, None] for start in range(0, len(images), _SLICES_PER_RUN)]
        with ThreadPoolExecutor(thread_count()) as pool:
            return np.concatenate(list(pool.map(lambda part: self._session.run(None, {INPUT: part})[0], parts)))


def thread_count() -> int:
    """OMP_NUM_THREADS if it is set, so that the workers of a batch do not compete."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else min(os.cpu_count() or 1, _MAX_THREADS)
