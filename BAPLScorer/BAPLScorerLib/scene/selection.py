"""The volume that the panel speaks of, watched for anything that would make its result another scan's."""

from collections.abc import Callable

import slicer
import vtk
from slicer.util import VTKObservationMixin

from BAPLScorerLib.scene import volumes
from BAPLScorerLib.scene.volumes import Fingerprint, Node

_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
)


class Selection(VTKObservationMixin):
    def __init__(self, onAltered: Callable[[], None]) -> None:
        super().__init__()
        self.volume: Node = None
        self.fingerprint: Fingerprint | None = None
        self._voxelsTime = 0
        self._onAltered = onAltered

    def choose(self, volume: Node) -> None:
        self.removeObservers()
        self.volume, self.fingerprint = volume, None
        if volume is not None:
            self._measure()
            for event in _EVENTS:
                self.addObserver(volume, event, self._onVolumeEvent)

    def verify(self) -> None:
        """Look at the voxels again, because a script can write into them without telling anyone."""
        self._voxelsTime = 0
        self._onVolumeEvent()

    def _onVolumeEvent(self, *_: object) -> None:
        if self.volume is None or self.volume.GetScene() is None:
            return
        before = self.fingerprint
        self._measure()
        if before is not self.fingerprint:
            self._onAltered()

    def _measure(self) -> None:
        if not volumes.hasVoxels(self.volume):
            self.fingerprint = None
            return
        time, known = self.volume.GetImageData().GetMTime(), self.fingerprint
        checksum = known.checksum if known and time == self._voxelsTime else volumes.checksum(self.volume)
        current = Fingerprint(checksum, volumes.landmarks(self.volume))
        self._voxelsTime = time
        if not (known and known.matches(current)):
            self.fingerprint = current
