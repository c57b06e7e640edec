"""Everything that the physician can do to a scan, apart from the controls that ask for it."""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import slicer
from slicer.util import VTKObservationMixin

from bapl.atlas import REGIONS
from bapl.errors import BaplError
from bapl.options import Options
from bapl.result import PhysicianRead, Result
from bapl.volume import Array
from BAPLScorerLib.scene import volumes
from BAPLScorerLib.scene.records import Record
from BAPLScorerLib.scene.selection import Selection
from BAPLScorerLib.scene.tasks import Notice, OnReply, Task, Tasks, Worker
from BAPLScorerLib.scene.volumes import Node
from BAPLScorerLib.worker.messages import Message


@dataclass
class Choices:
    tracer: str | None = None
    useBrainsFit: bool = True
    model: str | None = None
    device: str = "auto"
    calibration: str | None = None
    readFirst: bool = False
    """Keep the model's result hidden until the physician has saved a read."""


class Workstation(VTKObservationMixin):
    """`result` is always that of `volume` as it is now. `listeners` are called after every change."""

    def __init__(self, scene: Node, worker: Worker, brainsFit: str | None = None) -> None:
        """`brainsFit` is the path of that executable, if Slicer has it."""
        super().__init__()
        self.scene = scene
        self.brainsFit = brainsFit
        self.choices = Choices()
        self.listeners: list[Callable[[], None]] = []
        self.onScored: list[Callable[[], None]] = []
        self.tasks = Tasks(self.changed)
        self.record: Record | None = None
        self.result: Result | None = None
        self.exportFolder: Path | None = None
        self._worker = worker
        self._selection = Selection(self._onInputAltered)
        self._nextSlab: list[str | float | None] = []
        self.addObserver(scene, slicer.vtkMRMLScene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, slicer.vtkMRMLScene.NodeRemovedEvent, self._onNodeRemoved)

    @property
    def volume(self) -> Node:
        return self._selection.volume

    @property
    def scanKey(self) -> tuple[Node, int] | None:
        """Changes whenever the panel starts to speak of other voxels."""
        fingerprint = self._selection.fingerprint
        return (self.volume, fingerprint.checksum) if fingerprint else None

    @property
    def graded(self) -> Result | None:
        """The result, unless there is none or it is a refusal."""
        return self.result if self.result and self.result.network else None

    @property
    def concealed(self) -> bool:
        return bool(self.graded and self.record and not self.record.modelSeen)

    def select(self, volume: Node) -> None:
        volume = volume if volumes.isInput(volume) else None
        if volume is self.volume:
            return
        self._dropWork()
        self._selection.choose(volume)
        if volume is not None:
            volumes.rememberOrigin(volume)
        self.tasks.notice = self.exportFolder = None
        self._findRecord()
        self.choices.tracer = self.record.options["tracer"] if self.record and self.result else None
        self.changed()

    def warmUp(self) -> None:
        self._worker.submit({"job": "warm_up", "options": self._options()}, lambda reply: None)

    def restartWorker(self) -> None:
        self._worker.interrupt()
        self.warmUp()

    def load(
        self, path: Path, onChoice: Callable[[dict[str, str]], None], series: str | None = None, label: str = ""
    ) -> None:
        """Load through the core's reader. The series of a study with several go to `onChoice`, each with a label."""

        def onLoaded(reply: Message) -> None:
            if "choices" in reply:
                onChoice(reply["choices"])
                return
            node = volumes.addVolume(self.scene, f"{reply['name']} {label}".strip(), reply["image"], output=False)
            volumes.rememberOrigin(node, reply["origin"])
            self.select(node)
            self.choices.tracer = reply["tracer"]

        self._dropWork()
        onReply = self.tasks.begin(Task("scan", "Reading the scan"), onLoaded)
        self._worker.submit(
            {"job": "load", "path": str(path), "series": series, "tracer": self.choices.tracer}, onReply
        )

    def score(self, start: Array | None = None) -> None:
        """`start` is a manual alignment: an affine from MNI space to the patient."""
        self._dropWork()
        self._selection.verify()
        volume, fingerprint, options = self.volume, self._selection.fingerprint, self._options()
        if fingerprint is None:
            raise BaplError("Choose a volume that holds an image.")

        def onScored(reply: Message) -> None:
            volumes.rememberOrigin(volume, reply.get("origin"))
            record = Record.find(volume, fingerprint.checksum) or Record.create(volume, fingerprint.checksum)
            record.storeAnalysis(reply, options, fingerprint)
            self._findRecord()
            self._revealUnlessReadingFirst()
            for listener in self.onScored:
                listener()

        if self.record:  # a run that fails must not leave the earlier result to be taken for its own
            self.result = None
        brainsFit = self.brainsFit if self.choices.useBrainsFit else None
        request: Message = {"job": "score", "key": uuid.uuid4().hex, "options": options, "brainsfit": brainsFit}
        request |= {"start": None if start is None else start.tolist(), "volume": volumes.snapshot(volume)}
        self._worker.submit(request, self.tasks.begin(Task("scan", "Starting"), onScored))

    def readSlab(self, slab: str | float | None) -> None:
        """Read one slab, or the model's own for None, with the chosen model. Of quick changes the last one counts."""
        record = self.record
        if record is None or not self.graded:
            return
        if self.tasks.current:
            self._nextSlab = [slab]
            return
        options = {**self._options(), "tracer": record.options["tracer"], "slab": slab}

        def onRead(reply: Message) -> None:
            record.storeResult(reply, options)
            self._findRecord()

        self.ask("interpret", {"options": options}, self.tasks.begin(Task("slab", "Reading the slab"), onRead))

    def saveRead(self, read: PhysicianRead) -> None:
        if (fingerprint := self._selection.fingerprint) is None:
            raise BaplError("Choose the scan that you have read.")
        scores = [region.score for region in read.regions]
        if scores and (read.grade < max(scores) or (len(scores) == len(REGIONS) and read.grade > max(scores))):
            raise BaplError(f"BAPL is the highest regional score, which is {max(scores)} here, not {read.grade}.")
        records = Record.all(self.scene)
        seen = any(
            one.modelSeen for one in records if one.source is self.volume or one.checksum == fingerprint.checksum
        )
        record = Record.find(self.volume, fingerprint.checksum) or Record.create(self.volume, fingerprint.checksum)
        record.addRead(replace(read, blinded=not seen))
        self.reopen()

    def reveal(self) -> None:
        if self.record and self.graded:
            self.record.markModelSeen()
            self.changed()

    def export(self, folder: Path) -> None:
        self._selection.verify()
        if not self.graded or self.concealed or self.tasks.current:
            return
        name = self.volume.GetName()

        def onExported(reply: Message) -> None:
            self.exportFolder = Path(reply["folder"])
            text = f"{name} was exported to {self.exportFolder}. {reply['remark']}"
            self.tasks.notice = Notice("export", text.strip())

        task = Task("export", "Writing the exports", writesFiles=True)
        self.ask("export", {"folder": str(folder)}, self.tasks.begin(task, onExported))

    def addLabel(self, table: Path, subject: str) -> None:
        self._selection.verify()
        if not (self.record and self.record.reads) or self.tasks.current:
            return
        name, read = self.volume.GetName(), self.record.reads[-1]

        def onAdded(reply: Message) -> None:
            self.tasks.notice = Notice("read", f"{name} is row {reply['row']} of {table.name}, graded {read.grade}.")

        request: Message = {"job": "label", "table": str(table), "subject": subject, "read": asdict(read)}
        request |= {"tracer": self.choices.tracer, "volume": volumes.snapshot(self.volume)}
        self._worker.submit(request, self.tasks.begin(Task("read", "Adding the label", writesFiles=True), onAdded))

    def ask(self, job: str, fields: Message, onReply: OnReply) -> None:
        """Put a question about the current result, sending the voxels again only if the worker no longer has them."""
        record, result, fingerprint = self.record, self.graded, self._selection.fingerprint
        assert record is not None
        assert result is not None
        analysis = {"stored": record.analysis, "result": result.to_json()}

        def onFirstReply(reply: Message) -> None:
            if "forgotten" not in reply:
                onReply(reply)
            elif self._selection.fingerprint is fingerprint and self.graded:
                withVoxels = {**analysis, "volume": volumes.snapshot(record.scoredVolume)}
                self._worker.submit({"job": job, "analysis": withVoxels, **fields}, onReply)
            else:
                onReply({"error": "The input changed before the work could start. Nothing was written."})

        self._worker.submit({"job": job, "analysis": analysis, **fields}, onFirstReply)

    def cancel(self) -> None:
        if self._dropWork():
            self.tasks.notice = Notice("scan", "Cancelled.")
            self.reopen()

    def reopen(self) -> None:
        """Take the result from the scene again."""
        self._findRecord()
        self.changed()

    def changed(self) -> None:
        self._revealUnlessReadingFirst()
        if self._nextSlab and not self.tasks.current:
            self.readSlab(self._nextSlab.pop())
        for listener in self.listeners:
            listener()

    def close(self) -> None:
        self.removeObservers()
        self._selection.choose(None)

    def _options(self) -> Message:
        choices = self.choices
        return asdict(Options(choices.tracer, None, choices.model, None, choices.device, choices.calibration))

    def _revealUnlessReadingFirst(self) -> None:
        if self.concealed and self.record and (self.record.reads or not self.choices.readFirst):
            self.record.markModelSeen()

    def _findRecord(self) -> None:
        self.record = self.result = None
        if fingerprint := self._selection.fingerprint:
            try:
                self.record = Record.find(self.volume, fingerprint.checksum)
                self.result = self.record.result(fingerprint) if self.record else None
            except BaplError as error:
                self.tasks.notice = Notice("scan", str(error), isError=True)
            except ModuleNotFoundError:  # a scene from another computer, opened before the first use here
                self.tasks.notice = Notice("scan", "This scan has a saved result. Install the packages to see it.")

    def _dropWork(self) -> bool:
        self._nextSlab = []
        task = self.tasks.abandon()
        if task and task.place == "scan":  # anything else ends sooner than a new worker starts
            self.restartWorker()
        return task is not None

    def _onInputAltered(self) -> None:
        hadWork = self._dropWork() or self.result is not None
        self._findRecord()
        if self.result:
            self.tasks.notice = None
        elif hadWork:
            self.tasks.notice = Notice("scan", "The volume was edited or moved. Score it again.")
        self.changed()

    def _onSceneClosing(self, *_: object) -> None:
        self._dropWork()
        self.select(None)
        self._worker.forget()

    def _onNodeRemoved(self, *_: object) -> None:
        if self.scene.IsClosing() or self.scene.IsImporting():
            return
        if self.volume is not None and not self.scene.IsNodePresent(self.volume):
            self.select(None)
        for record in Record.all(self.scene):
            if record.source is None:
                record.remove()
        if self.graded and self.record and self.record.lacksImages:
            self._dropWork()
            self.reopen()
