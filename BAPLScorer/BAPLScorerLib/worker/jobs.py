"""What the worker can be asked. Each job takes the fields of a request and returns those of the answer."""

import hashlib
import importlib
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from bapl import registration
from bapl.errors import BaplError, RefusedError
from bapl.export import write_exports
from bapl.export.folder import NO_DICOM_FILE
from bapl.export.pictures import white_level
from bapl.export.segmentation import write_segmentation
from bapl.network import Model, load_model
from bapl.options import Options
from bapl.pipeline import Analysis, Progress, analyse, interpret
from bapl.registration import MniTransform
from bapl.result import InputIdentity, Result
from bapl.slabs import SLICE_STEP_MM, SLICES_PER_SLAB
from BAPLScorerLib.worker import images, sources
from BAPLScorerLib.worker.brainsfit import BrainsFit
from BAPLScorerLib.worker.messages import Message
from BAPLScorerLib.worker.restoring import normalised_as_saved

_KEPT_ANALYSES = 3


class _ForgottenError(Exception):
    pass


class Jobs:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder = folder
        self._progress = progress
        self._analyses: OrderedDict[str, Analysis] = OrderedDict()
        self._engine: BrainsFit | None = None
        self._writing = threading.Lock()

    def answer(self, request: Message) -> Message:
        jobs: dict[str, Callable[..., Message]] = {
            "warm_up": self._warm_up,
            "forget": self._forget,
            "load": sources.load,
            "score": self._score,
            "label": self._label,
            "interpret": self._interpret,
            "annotate": self._annotate,
            "activation": self._activation,
            "export": self._export,
        }
        job = jobs[request.pop("job")]
        try:
            if "options" in request:
                request["options"] = Options(**request["options"])
            if "analysis" in request:
                request["analysis"] = self._recall(**request["analysis"])
            return job(**request)
        except _ForgottenError:
            return {"forgotten": True}
        except (BaplError, OSError) as error:
            return {"error": str(error)}

    def stop(self) -> None:
        """Called from another thread before the process ends. It waits for files that are being written."""
        self._writing.acquire()
        if self._engine:
            self._engine.stop()

    def _warm_up(self, options: Options) -> Message:
        importlib.import_module("bapl.export.report")
        registration.warm_up()
        load_model(options.model).warm_up(options.device)
        sources.warm_up()
        return {}

    def _forget(self) -> Message:
        self._analyses.clear()
        sources.forget()
        return {}

    def _score(self, key: str, volume: Message, options: Options, brainsfit: str | None, start: list | None) -> Message:
        self._progress("Reading the scan")
        try:
            source = sources.identify(volume, options.tracer)
        except RefusedError as refusal:
            return {"result": Result("refused", (str(refusal),), InputIdentity(volume["name"])).to_json()}
        if start and source.is_misplaced:
            raise BaplError("Slicer has not placed this volume as its file says. To align it, use the Load button.")
        self._engine = BrainsFit(brainsfit, self._folder) if brainsfit else None
        manual = None if start is None else np.array(start)
        analysis = analyse(source.scan, options, engine=self._engine, start=manual, progress=self._progress)
        reply: Message = {"result": analysis.result.to_json(), "origin": source.origin}
        if analysis.normalised is None:
            return reply
        self._keep(key, analysis)
        transform, suvr_image = analysis.normalised.registration.transform, analysis.normalised.measurement.suvr_image
        white = {"mni": white_level(analysis), "patient": images.white_in_scan_units(analysis)}
        if not source.is_as_shown:
            reply["combined"] = images.as_message(source.scan.volume, white["patient"])
        return reply | {
            "mni": images.as_message(suvr_image, white["mni"]),
            "slab_range": _slab_range(load_model(options.model)),
            "analysis": {
                "key": key,
                "affine": transform.affine.tolist(),
                "warp": transform.warp.tolist(),
                "white": white,
                "brainsfit": brainsfit is not None,  # with `start`, what version 0.1.0 needs to open the scene
                "start": start,
                "source": sources.facts(source),
            },
        }

    def _interpret(self, analysis: Analysis, options: Options) -> Message:
        assert analysis.scan is not None
        assert analysis.normalised is not None
        result = interpret(analysis.scan, analysis.normalised, options).result
        return {"result": result.to_json(), "slab_range": _slab_range(load_model(options.model))}

    def _annotate(self, analysis: Analysis, space: Literal["patient", "mni"]) -> Message:
        path = self._folder / f"{uuid.uuid4().hex}.seg.nrrd"
        write_segmentation(analysis, path, space=space, quick=True)
        return {"file": str(path)}

    def _activation(self, analysis: Analysis, options: Options, space: str, position: float, grade: int) -> Message:
        model = load_model(options.model)
        if model.summary != analysis.result.model:
            raise BaplError("The model has changed since this scan was scored. Score it again to see its activation.")
        activation = images.activation(analysis, model, position, grade, options.device, in_patient=space == "patient")
        return {"image": images.as_message(activation, 1.0)}

    def _export(self, analysis: Analysis, folder: str) -> Message:
        with self._writing:
            written = write_exports(analysis, Path(folder))[0].parent
        remark = ""
        if (written / NO_DICOM_FILE).is_file():
            remark = (written / NO_DICOM_FILE).read_text(encoding="utf-8")
        elif analysis.scan and analysis.scan.identity.series_uid and not analysis.scan.dicom_files:
            remark = (
                "No DICOM SEG or SR was written, because the volume no longer matches DICOM files on this computer."
            )
        return {"folder": str(written), "remark": remark}

    def _label(self, volume: Message, tracer: str | None, table: str, subject: str, read: Message) -> Message:
        from bapl.tables import set_label

        source = sources.identify(volume, tracer)
        scan = source.scan
        # Keeps one person's scans together without putting the ID in the table.
        code = f"patient-{hashlib.sha256(scan.patient.id.encode()).hexdigest()[:12]}" if scan.patient.id else ""
        with self._writing:
            path, series = sources.file_for_training(source, Path(table).parent)
            row = set_label(
                table,
                path,
                read["grade"],
                subject=subject,
                default_subject=code,
                tracer="" if scan.tracer_source == "assumed" else scan.tracer,
                series=series,
                reader=read["reader"],
                blinded="yes" if read["blinded"] else "no",
            )
        return {"row": row}

    def _keep(self, key: str, analysis: Analysis) -> None:
        self._analyses[key] = analysis
        while len(self._analyses) > _KEPT_ANALYSES:
            self._analyses.popitem(last=False)

    def _recall(self, stored: Message, result: str, volume: Message | None = None) -> Analysis:
        """The images behind a result that the scene holds. After a restart they are made again."""
        key, saved = stored["key"], Result.from_json(result)
        if key not in self._analyses:
            if volume is None:
                raise _ForgottenError
            scan = sources.restore(volume, stored["source"], saved)
            transform = MniTransform(np.array(stored["affine"]), np.array(stored["warp"]))
            self._keep(key, Analysis(saved, scan, normalised_as_saved(scan, transform, saved)))
        self._analyses.move_to_end(key)
        return replace(self._analyses[key], result=saved)


def _slab_range(model: Model) -> list[int] | None:
    """The whole millimetres between which the slider may centre a coronal slab, if there is any room."""
    half, ranges = SLICE_STEP_MM * (SLICES_PER_SLAB // 2), np.array(model.card.valid_ranges_mm)
    low, high = int(np.ceil(ranges.min() + half)), int(np.floor(ranges.max() - half))
    return [low, high] if model.card.plane == "coronal" and low < high else None
