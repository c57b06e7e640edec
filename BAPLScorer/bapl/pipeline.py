"""The one way from an input to a result, shared by the button, the command line, batch mode and the trainer."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bapl.blas import one_blas_thread
from bapl.calibration import Calibration, load_calibration
from bapl.decide import decide
from bapl.errors import BaplError, RefusedError
from bapl.measure import Measurement, measure
from bapl.network import Model, load_model
from bapl.network.devices import choose_device
from bapl.options import Options
from bapl.reading import read_scan, source_name
from bapl.registration import AffineEngine, Registration, register, warm_up
from bapl.result import InputIdentity, Result
from bapl.scan import Scan
from bapl.slabs import Slab
from bapl.volume import Array

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Normalised:
    """Everything about a scan that does not depend on the model."""

    registration: Registration
    measurement: Measurement


@dataclass(frozen=True, eq=False)
class Analysis:
    """A result with the images behind it. A refusal has no `normalised`, and no `scan` if it was unreadable."""

    result: Result
    scan: Scan | None = None
    normalised: Normalised | None = None


@one_blas_thread()
def analyse(
    source: Any,
    options: Options,
    *,
    engine: AffineEngine | None = None,
    start: Array | None = None,
    progress: Progress = lambda step: None,
) -> Analysis:
    """Run every step on a `Scan` or on anything that `read_scan` takes. `start` is a manual MNI-to-patient affine."""
    interpreter = _Interpreter.of(options)  # a wrong option should not wait for the long work
    threading.Thread(target=_warm_up, args=[interpreter]).start()  # while the scan is being read
    scan = None
    try:
        progress("Reading the scan")
        scan = source if isinstance(source, Scan) else read_scan(source, tracer=options.tracer, series=options.series)
        progress("Registering to MNI space")
        normalised = normalise(scan, engine=engine, start=start)
    except RefusedError as refusal:
        identity = scan.identity if scan else InputIdentity(source_name(source))
        return Analysis(Result("refused", (str(refusal),), identity), scan)
    progress("Reading the slabs")
    return interpreter.interpret(scan, normalised)


def normalise(scan: Scan, *, engine: AffineEngine | None = None, start: Array | None = None) -> Normalised:
    """Register, check and measure. Raises `RefusedError` if the scan fails a check."""
    registration = register(scan.volume, engine=engine, start=start)
    return Normalised(registration, measure(registration))


def interpret(scan: Scan, normalised: Normalised, options: Options) -> Analysis:
    """Read the slabs and decide. Call it again to change the slab or the model without registering again."""
    return _Interpreter.of(options).interpret(scan, normalised)


@dataclass(frozen=True, eq=False)
class _Interpreter:
    """What the options name, checked and loaded."""

    model: Model
    slabs: tuple[Slab, ...]
    device: str
    calibration: Calibration | None

    @classmethod
    def of(cls, options: Options) -> "_Interpreter":
        model = load_model(options.model)
        calibration = load_calibration(options.calibration) if options.calibration else None
        return cls(model, model.choose_slabs(options.slab), choose_device(options.device), calibration)

    def interpret(self, scan: Scan, normalised: Normalised) -> Analysis:
        registration, measurement = normalised.registration, normalised.measurement
        network = self.model.read(measurement.suvr_image, self.slabs, self.device)
        result = decide(scan, registration, measurement, network, self.model.summary, self.calibration)
        return Analysis(result, scan, normalised)


def _warm_up(interpreter: _Interpreter) -> None:
    warm_up()
    with suppress(BaplError):  # reading the slabs raises it again
        interpreter.model.warm_up(interpreter.device)
