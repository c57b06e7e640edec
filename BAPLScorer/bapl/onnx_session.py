"""Runs an ONNX graph on the CPU."""

import os

from bapl.onnx_graph import INPUT, Graph
from bapl.volume import Array


class Session:
    """A run takes `threads` on any computer, so it always gives the same bits. Runs may overlap."""

    def __init__(self, graph: Graph, output: str, input_shape: tuple[int, ...], threads: int = 1) -> None:
        # ONNX Runtime reports to its maker by default. Only the variable stops that from the start, so it precedes
        # the import; the call covers Windows' own tracing, and a runtime that was already loaded.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # failures arrive as exceptions
        self._constants = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.constants.values()]
        options.add_external_initializers(list(graph.constants), self._constants)
        self._session = onnxruntime.InferenceSession(
            graph.serialised(output, input_shape), options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def run(self, batch: Array) -> Array:
        return self._session.run(None, {INPUT: batch})[0]
