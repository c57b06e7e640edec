"""The slice views: what they show, how they lie and where they look."""

import numpy as np
import slicer
import slicer.util

from bapl.volume import Array
from BAPLScorerLib.scene.volumes import Node, hasVoxels, landmarks, nodesOf

BRAIN_CENTRE = np.array([0.0, -18.0, 10.0])

# Each view's orientation and the MNI position it starts at. The visual read begins at the cerebellum, hence the fourth.
_VIEWS = {
    "Red": ("Axial", (0.0, -18.0, 12.0)),
    "Yellow": ("Sagittal", (8.0, -18.0, 10.0)),
    "Green": ("Coronal", (0.0, -22.0, 10.0)),
    "Slice4": ("Axial", (0.0, -18.0, -34.0)),
}
_CEREBELLUM_VIEW = "Slice4"
_FIELD_OF_VIEW_MM = 215.0


class Views:
    def __init__(self, scene: Node) -> None:
        self._scene = scene

    def shownVolumes(self, name: str = "Red") -> list[Node]:
        """What can be seen in a view; by default in the one that decides which scan the panel speaks of."""
        if (layers := self._scene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")) is None:
            return []
        identifiers = layers.GetBackgroundVolumeID(), layers.GetForegroundOpacity() and layers.GetForegroundVolumeID()
        return [node for identifier in identifiers if identifier and (node := self._scene.GetNodeByID(identifier))]

    def showing(self, volume: Node) -> list[Node]:
        """The slice nodes of the views that show a volume."""
        return [view for name, view in self._views().items() if volume in self.shownVolumes(name)]

    def show(self, volume: Node) -> None:
        for layers in self._composites():
            with slicer.util.NodeModify(layers):
                layers.SetBackgroundVolumeID(volume.GetID())
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)

    def overlay(self, volume: Node, opacity: float) -> None:
        for layers in self._composites():
            with slicer.util.NodeModify(layers):
                layers.SetForegroundVolumeID(volume.GetID())
                layers.SetForegroundOpacity(opacity)

    def arrange(self) -> bool:
        """Returns whether the layout had to change."""
        layout = self._scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        if layout is None or layout.GetViewArrangement() == layout.SlicerLayoutTwoOverTwoView:
            return False
        layout.SetViewArrangement(layout.SlicerLayoutTwoOverTwoView)
        return True

    def frame(self, fromMni: Array, fieldOfView: float = _FIELD_OF_VIEW_MM) -> None:
        """Turn the views to the head's own axes and centre them on the brain."""
        left, _, right = np.linalg.svd(fromMni[:3, :3])
        for name, view in self._views().items():
            orientation, position = _VIEWS[name]
            width, height, _ = view.GetDimensions()
            millimetresPerPixel = fieldOfView / max(min(width, height), 1)
            with slicer.util.NodeModify(view):
                view.SetOrientation(orientation)
                matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
                matrix[:3, :3] = left @ right @ matrix[:3, :3]
                matrix[:, 3] = fromMni @ (*position, 1)
                slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), matrix)
                view.SetXYZOrigin(0, 0, 0)
                view.SetFieldOfView(width * millimetresPerPixel, height * millimetresPerPixel, view.GetFieldOfView()[2])
                view.UpdateMatrices()

    def jump(self, point: Array, plane: str | None = None) -> None:
        """Move the views of one plane, or of all three, through a point."""
        for name, view in self._views().items():
            if name != _CEREBELLUM_VIEW and plane in (None, planeOf(view)):
                view.JumpSliceByOffsetting(*point)

    def _views(self) -> dict[str, Node]:
        return {name: view for name in _VIEWS if (view := self._scene.GetSingletonNode(name, "vtkMRMLSliceNode"))}

    def _composites(self) -> list[Node]:
        return nodesOf(self._scene, "vtkMRMLSliceCompositeNode")


def planeOf(view: Node) -> str:
    return _VIEWS[view.GetSingletonTag()][0].lower()


def centredOn(volume: Node) -> Array:
    """A first guess at the affine from MNI space: an upright head in the middle of the volume."""
    affine = np.eye(4)
    if hasVoxels(volume):
        affine[:3, 3] = np.mean(landmarks(volume), axis=0) - BRAIN_CENTRE
    return affine
