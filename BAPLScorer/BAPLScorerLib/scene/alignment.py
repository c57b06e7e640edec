"""A manual start for the registration: the template's outlines, moved by hand onto the scan."""

import numpy as np
import slicer
import slicer.util

from bapl.export.colours import OUTLINE_COLOURS
from bapl.registration.fit import TYPICAL_SCALE
from bapl.registration.locate import rotation
from bapl.volume import Array
from BAPLScorerLib.scene import overlays, shapes, volumes
from BAPLScorerLib.scene.views import BRAIN_CENTRE, Views
from BAPLScorerLib.scene.volumes import Node


class Alignment:
    """The outlines move and the scan stays, so the patient's volume is never changed."""

    def __init__(self, volume: Node) -> None:
        scene = volume.GetScene()
        self.volume = volume
        self._centre = np.mean(volumes.landmarks(volume), axis=0)
        self._views = Views(scene)
        self._overlays = overlays.Overlays(scene)
        (self._transform,) = self._overlays.draw("transform", None, lambda: [_addTransform(scene)])
        outlines = [
            overlays.addOutline(scene, f"BAPL template {name}", surface, OUTLINE_COLOURS[name])
            for name, surface in shapes.outlineSurfaces().items()
        ]
        self._views.arrange()
        self._views.show(volume)
        self.place(np.zeros(3), np.zeros(3))
        self._views.frame(self.start, 2 * self.reach.max())
        for outline in self._overlays.draw("outlines", None, lambda: outlines):
            outline.SetAndObserveTransformNodeID(self._transform.GetID())
            overlays.showIn(outline, self._views.showing(volume))

    @property
    def start(self) -> Array:
        """From MNI space to the patient."""
        return slicer.util.arrayFromTransformMatrix(self._transform)

    @property
    def reach(self) -> Array:
        """How far the volume extends from its centre along each axis."""
        return np.abs(volumes.landmarks(self.volume) - self._centre).max(axis=0)

    def place(self, shift: Array, degrees: Array) -> None:
        """Put the brain's centre `shift` away from the volume's, turned about that centre. The views go with it."""
        affine = np.eye(4)
        affine[:3, :3] = rotation(*degrees) * TYPICAL_SCALE
        affine[:3, 3] = self._centre + shift - affine[:3, :3] @ BRAIN_CENTRE
        slicer.util.updateTransformMatrixFromArray(self._transform, affine)
        self._views.jump(self._centre + shift)

    def close(self) -> None:
        self._overlays.erase("outlines", "transform")


def _addTransform(scene: Node) -> Node:
    node = slicer.vtkMRMLLinearTransformNode()
    node.SetName("BAPL manual alignment")
    node.SetHideFromEditors(True)
    return scene.AddNode(node)
