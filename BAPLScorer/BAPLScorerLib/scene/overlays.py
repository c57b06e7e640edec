"""Nodes that are drawn over the scan. Only those of the current scan exist, and they are not saved with the scene."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import slicer
import slicer.util
import vtk

from bapl.errors import BaplError
from bapl.export.colours import Colour
from bapl.export.segments import RAISED_ID
from BAPLScorerLib.scene.volumes import OUTPUT_ATTRIBUTE, Node, addVolume, removeNode
from BAPLScorerLib.worker.messages import Message

_ACTIVATION_FLOOR = 0.2


class Overlays:
    """Groups of nodes, each with a key that says what it shows, so that nothing is drawn twice."""

    def __init__(self, scene: Node) -> None:
        self._scene = scene
        self._groups: dict[str, tuple[Hashable, list[Node]]] = {}

    def holds(self, group: str, key: Hashable) -> bool:
        return group in self._groups and self._groups[group][0] == key

    def nodes(self, group: str) -> list[Node]:
        return self._groups[group][1] if group in self._groups else []

    def draw(self, group: str, key: Hashable, make: Callable[[], Iterable[Node]]) -> list[Node]:
        if not self.holds(group, key):
            self.erase(group)
            self._groups[group] = key, [_transient(node) for node in make()]
        return self.nodes(group)

    def erase(self, *groups: str) -> None:
        for group in groups or list(self._groups):
            for node in self._groups.pop(group, (None, []))[1]:
                removeNode(node)


def addOutline(scene: Node, name: str, surface: vtk.vtkPolyData, colour: Colour) -> Node:
    display = slicer.vtkMRMLModelDisplayNode()
    display.SetColor(*(channel / 255 for channel in colour))
    display.SetVisibility(False)
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    display.SetSliceIntersectionThickness(2)
    model = slicer.vtkMRMLModelNode()
    model.SetName(name)
    model.SetHideFromEditors(True)
    model.SetAndObservePolyData(surface)
    scene.AddNode(model)
    model.SetAndObserveDisplayNodeID(scene.AddNode(display).GetID())
    return model


def addActivation(scene: Node, image: Message) -> Node:
    node = addVolume(scene, "BAPL activation", image, output=True)
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileColdToHotRainbow.txt")  # heat ends in white, as PET does
    display.SetThreshold(_ACTIVATION_FLOOR, 2)
    display.SetApplyThreshold(True)
    return node


def addSegmentation(scene: Node, path: Path) -> Node:
    """Hidden until `showIn`. Regions are outlined and raised cortex is filled; the slabs have a quicker overlay."""
    node, storage = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode()
    node.SetAttribute(OUTPUT_ATTRIBUTE, "1")
    display = slicer.vtkMRMLSegmentationDisplayNode()
    display.SetVisibility(False)
    display.SetOpacity2DFill(0.3)
    display.SetSliceIntersectionThickness(2)
    display.SetVisibility3D(False)
    for each in (display, storage, node):
        scene.AddNode(each)
    node.SetAndObserveDisplayNodeID(display.GetID())
    storage.SetFileName(str(path))
    succeeded = storage.ReadData(node)
    scene.RemoveNode(storage)
    if not succeeded:
        removeNode(node)
        raise BaplError("Slicer could not read the annotations.")
    with slicer.util.NodeModify(display):
        for segment in node.GetSegmentation().GetSegmentIDs():
            display.SetSegmentVisibility(segment, not segment.startswith("slab"))
            display.SetSegmentVisibility2DFill(segment, segment == RAISED_ID)
            display.SetSegmentVisibility2DOutline(segment, segment != RAISED_ID)
    return node


def isShown(node: Node) -> bool:
    return bool(node and node.GetDisplayNode() and node.GetDisplayNode().GetVisibility())


def showIn(node: Node, views: list[Node]) -> None:
    """Show a node in these slice views and nowhere else, so that it never lies over another scan."""
    if node is None or (display := node.GetDisplayNode()) is None:
        return
    identifiers = [view.GetID() for view in views]
    with slicer.util.NodeModify(display):
        if identifiers and identifiers != list(display.GetViewNodeIDs()):
            display.SetViewNodeIDs(identifiers)
        display.SetVisibility(bool(identifiers))


def _transient(node: Node) -> Node:
    for each in (node, node.GetDisplayNode()):
        if each is not None:
            each.SetSaveWithScene(False)
    return node
