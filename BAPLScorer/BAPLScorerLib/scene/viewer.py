"""Keeps the slice views in step with the workstation, and the workstation in step with the slice views."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import slicer
import vtk
from slicer.util import VTKObservationMixin

from bapl.atlas import load_atlas
from bapl.errors import BaplError
from bapl.export.colours import OUTLINE_COLOURS, SCORE_COLOURS, Colour
from bapl.registration.transform import MniTransform
from bapl.result import SlabVote
from bapl.slabs import Slab
from bapl.volume import Array
from bapl.voting import deciding_slab
from BAPLScorerLib.scene import overlays, shapes, volumes
from BAPLScorerLib.scene.records import Record
from BAPLScorerLib.scene.tasks import Notice, answerIn
from BAPLScorerLib.scene.views import BRAIN_CENTRE, Views, centredOn, planeOf
from BAPLScorerLib.scene.volumes import Node
from BAPLScorerLib.scene.workstation import Workstation
from BAPLScorerLib.worker.messages import Message

Space = Literal["mni", "patient"]

_SPACES: tuple[Space, ...] = ("mni", "patient")
_UNGRADED_COLOUR: Colour = (235, 235, 235)
_ACTIVATION_OPACITY = 0.45


@dataclass
class Layers:
    slabs: bool = True
    regions: bool = False
    activation: bool = False
    outlines: bool = False


class Viewer(VTKObservationMixin):
    def __init__(self, station: Workstation) -> None:
        super().__init__()
        self.layers = Layers()
        self.preferredSpace: Space = "mni"
        self.draggedSlab: Slab | None = None
        self.paused = False
        """True while the views serve a manual alignment."""
        self.fetching: str | None = None
        """What the worker is making for the views."""
        self.views = Views(station.scene)
        self.overlays = overlays.Overlays(station.scene)
        self._station = station
        self._scene = station.scene
        self._focusedName: str | None = None
        self._failed: dict[str, Hashable] = {}
        self._agreed: Node = None
        station.onScored.append(self.setUpViews)
        self.addObserver(self._scene, slicer.vtkMRMLScene.StartCloseEvent, lambda *_: self.overlays.erase())

    @property
    def space(self) -> Space | None:
        """The space in which the views show the graded scan, or None if they do not."""
        record, shown = self._station.record, self.views.shownVolumes()
        if record is None or not self._station.graded:
            return None
        if record.mniVolume in shown:
            return "mni"
        return "patient" if record.scoredVolume in shown else None

    @property
    def focusedSlab(self) -> SlabVote | None:
        """The slab whose activation is shown: the one last clicked, or else the one that decided."""
        result = self._station.graded
        if result is None or result.network is None:
            return None
        clicked = (slab for slab in result.network.slabs if slab.name == self._focusedName)
        return next(clicked, None) or deciding_slab(result.network.slabs)

    def agreeOnScan(self) -> None:
        """The views follow the selection, and the selection the views: nobody may see one patient and score another."""
        station = self._station
        shown = [scan for volume in self.views.shownVolumes() if (scan := self._scanBehind(volume))]
        if station.volume not in shown:
            if station.volume is not None and station.volume is not self._agreed:
                if station.graded:
                    self.setUpViews()
                else:
                    self.showUnscored()
            elif shown:
                station.select(shown[0])
        self._agreed = station.volume

    def showUnscored(self) -> None:
        self.views.show(self._station.volume)
        self.views.frame(centredOn(self._station.volume))

    def setUpViews(self) -> None:
        record = self._station.record
        if record is None or not self._station.graded:
            return
        volume = record.mniVolume if self.preferredSpace == "mni" else record.scoredVolume
        volume.CreateDefaultDisplayNodes()
        volumes.setGreyWindow(volume.GetDisplayNode(), record.analysis["white"][self.preferredSpace])
        self.overlays.erase()
        for space in _SPACES:  # `update` brings back what belongs to the new views
            overlays.showIn(record.annotations(space), [])
        self.views.arrange()
        self.views.show(volume)
        self.views.frame(np.eye(4) if self.preferredSpace == "mni" else np.array(record.analysis["affine"]))
        self._focusedName = None
        if not self._station.concealed and (slab := self.focusedSlab):
            self.jumpToSlice(slab.position_mm)

    def jumpToSlice(self, position: float, slabName: str | None = None) -> None:
        if (result := self._station.graded) and result.network:
            self._focusedName = slabName
            point = BRAIN_CENTRE.copy()
            point[1 if result.network.plane == "coronal" else 2] = position
            self._jump(point, result.network.plane)

    def jumpToRegion(self, name: str, side: str) -> None:
        self._jump(load_atlas().region_centre(name, side), None)

    def update(self, *, inCharge: bool = True) -> None:
        """Draw what belongs over the views as they are now, and hide everything else.

        While another module is open the viewer is not `inCharge`, and the user may show or hide the annotations there.
        """
        record = self._station.record if self._station.graded and not self.paused else None
        for other in Record.all(self._scene):
            if other != record:
                for each in _SPACES:
                    overlays.showIn(other.annotations(each), [])
        if record is None:
            self.overlays.erase()
            self._failed.clear()
            return
        space, revealed = self.space, not self._station.concealed
        viewsOf = {"mni": self.views.showing(record.mniVolume), "patient": self.views.showing(record.scoredVolume)}
        views = viewsOf[space] if space else []
        self._drawSlabs(record, views if self.layers.slabs else [])
        self._drawOutlines(record, views if self.layers.outlines else [])
        self._fetchActivation(record, revealed and self.layers.activation and space is not None)
        for each in _SPACES:
            isOn = self.layers.regions if inCharge else overlays.isShown(record.annotations(each))
            regionViews = viewsOf[each] if revealed and isOn else []
            overlays.showIn(record.annotations(each), regionViews)
            wanted = each == "patient" or regionViews or record.annotations(each)  # the patient's are the report
            wasDeleted = regionViews and not record.annotations(each)
            if revealed and wanted and (wasDeleted or not record.annotationsAreCurrent(each)):
                self._fetchAnnotations(record, each)

    def close(self) -> None:
        self.removeObservers()
        self.overlays.erase()

    def _scanBehind(self, volume: Node) -> Node:
        if volumes.isInput(volume):
            return volume
        return next((record.source for record in Record.all(self._scene) if volume in record.volumes), None)

    def _jump(self, point: Array, plane: str | None) -> None:
        if self.space is None:
            self.setUpViews()
        if record := self._station.record:
            self.views.jump(self._mapping(record)(point[None])[0], plane)

    def _mapping(self, record: Record) -> Callable[[Array], Array]:
        """From MNI space to the space of the views."""
        return np.copy if self.space == "mni" else _transformOf(record.node, record.analysis["key"]).to_patient

    def _drawSlabs(self, record: Record, views: list[Node]) -> None:
        network = self._station.graded.network if self._station.graded else None
        if not views or network is None:
            self.overlays.erase("slabs")
            return
        colours = {} if self._station.concealed else SCORE_COLOURS
        slabs = [
            (
                Slab(vote.name, vote.position_mm, "coronal" if network.plane == "coronal" else "axial"),
                colours.get(vote.grade, _UNGRADED_COLOUR),
            )
            for vote in network.slabs
        ]
        if self.draggedSlab:
            slabs = [(self.draggedSlab, _UNGRADED_COLOUR)]
        surfaces = [(f"BAPL slab {slab.name}", shapes.slabSurface(slab), colour) for slab, colour in slabs]
        across = [view for view in views if planeOf(view) != network.plane]
        self._drawSurfaces("slabs", record, tuple(slabs), surfaces, across)

    def _drawOutlines(self, record: Record, views: list[Node]) -> None:
        if not views:
            self.overlays.erase("outlines")
            return
        surfaces = [(f"BAPL {name}", shape, OUTLINE_COLOURS[name]) for name, shape in shapes.outlineSurfaces().items()]
        self._drawSurfaces("outlines", record, None, surfaces, views)

    def _drawSurfaces(
        self,
        group: str,
        record: Record,
        key: Hashable,
        surfaces: list[tuple[str, vtk.vtkPolyData, Colour]],
        views: list[Node],
    ) -> None:
        def make() -> list[Node]:
            mapping = self._mapping(record)
            return [
                overlays.addOutline(self._scene, name, shapes.mapped(surface, mapping), colour)
                for name, surface, colour in surfaces
            ]

        for node in self.overlays.draw(group, (record.analysis["key"], self.space, key), make):
            overlays.showIn(node, views)

    def _fetchActivation(self, record: Record, wanted: bool) -> None:
        slab, result = self.focusedSlab, self._station.graded
        key = (record.analysis["key"], self.space, slab, result and result.model) if wanted else None
        if self.overlays.holds("activation", key):
            return
        self.overlays.erase("activation")
        if not wanted or slab is None:
            return

        def onAnswer(reply: Message) -> None:
            if self.layers.activation and self.space == fields["space"] and self.focusedSlab == slab:
                (node,) = self.overlays.draw(
                    "activation", key, lambda: [overlays.addActivation(self._scene, reply["image"])]
                )
                self.views.overlay(node, _ACTIVATION_OPACITY)

        fields = {"space": self.space, "position": slab.position_mm, "grade": slab.grade, "options": record.options}
        self._fetch("activation", key, "activation", fields, onAnswer)

    def _fetchAnnotations(self, record: Record, space: Space) -> None:
        result = self._station.result

        def onAnswer(reply: Message) -> None:
            if self._station.result == result:
                record.storeAnnotations(space, overlays.addSegmentation(self._scene, Path(reply["file"])))

        self._fetch(space, (record.analysis["key"], result), "annotate", {"space": space}, onAnswer)

    def _fetch(self, group: str, key: Hashable, job: str, fields: Message, onAnswer: Callable[[Message], None]) -> None:
        """Ask only while nobody is waiting for the worker, and never again for what has failed."""
        station, record = self._station, self._station.record
        if self.fetching or station.tasks.current or self.draggedSlab or self._failed.get(group) == key or not record:
            return
        analysis = record.analysis["key"]

        def onReply(reply: Message) -> None:
            if "progress" in reply:
                return
            self.fetching = None
            isCurrent = station.graded and station.record == record and record.analysis["key"] == analysis
            try:
                if isCurrent and "cancelled" not in reply:
                    onAnswer(answerIn(reply))
            except BaplError as error:
                self._failed[group] = key
                station.tasks.notice = Notice("scan", str(error), isError=True)
            station.changed()

        self.fetching = group
        station.ask(job, fields, onReply)


@lru_cache(maxsize=1)
def _transformOf(node: Node, key: str) -> MniTransform:
    analysis = Record(node).analysis
    return MniTransform(np.array(analysis["affine"]), np.array(analysis["warp"]))
