"""The one way from an input to a result, shared by the button, the command line, batch mode and the trainer."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bapl.blas import one_blas_thread
from bapl.calibration import load_calibration
from bapl.decide import decide
from bapl.errors import BaplError, RefusedError
from bapl.measure import Measurement, measure
from bapl.network import load_model
from bapl.network.devices import choose_device
from bapl.options import Options
from bapl.reading import read_scan, source_name
from bapl.registration import AffineEngine, Registration, register
from bapl.result import InputIdentity, Result
from bapl.scan import Scan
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
    _prepare_model(options)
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
    return interpret(scan, normalised, options)


def normalise(scan: Scan, *, engine: AffineEngine | None = None, start: Array | None = None) -> Normalised:
    """Register, check and measure. Raises `RefusedError` if the scan fails a check."""
    registration = register(scan.volume, engine=engine, start=start)
    return Normalised(registration, measure(registration))


def interpret(scan: Scan, normalised: Normalised, options: Options) -> Analysis:
    """Read the slabs and decide. Call it again to change the slab or the model without registering again."""
    model = load_model(options.model)
    network = model.read(normalised.measurement.suvr_image, model.choose_slabs(options.slab), options.device)
    calibration = load_calibration(options.calibration) if options.calibration else None
    result = decide(scan, normalised.registration, normalised.measurement, network, model.summary, calibration)
    return Analysis(result, scan, normalised)


def _prepare_model(options: Options) -> None:
    """Report a wrong option before any long work, and load the network while the scan is read and registered."""
    model = load_model(options.model)
    model.choose_slabs(options.slab)
    choose_device(options.device)
    if options.calibration:
        load_calibration(options.calibration)

    def warm_up() -> None:
        with suppress(BaplError):  # reading the slabs raises it again
            model.warm_up(options.device)

    threading.Thread(target=warm_up).start()
