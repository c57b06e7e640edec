"""Volumes on their way between the scene and the worker."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import slicer.util
import vtk
from vtk.util import numpy_support

from bapl.volume import Array, Volume, apply_affine
from BAPLScorerLib.worker.messages import Message
from BAPLScorerLib.worker.voxels import reversed_slices

Node = Any

OUTPUT_ATTRIBUTE = "BAPL.Output"
_ORIGIN_ATTRIBUTE = "BAPL.Origin"
_LANDMARKS_PER_AXIS = 6
_LANDMARK_TOLERANCE_MM = 0.05
_WARP_POINTS_PER_AXIS = 32


@dataclass(frozen=True)
class Fingerprint:
    """What a volume holds and where it lies, in a form that survives saving and reopening the scene."""

    checksum: int
    landmarks: list[list[float]]

    def matches(self, other: "Fingerprint") -> bool:
        return self.checksum == other.checksum and np.allclose(
            self.landmarks, other.landmarks, rtol=0, atol=_LANDMARK_TOLERANCE_MM
        )


def nodesOf(scene: Node, kind: str) -> list[Node]:
    return [scene.GetNthNodeByClass(index, kind) for index in range(scene.GetNumberOfNodesByClass(kind))]


def isInput(node: Node) -> bool:
    return (
        node is not None
        and node.GetClassName() == "vtkMRMLScalarVolumeNode"
        and not node.GetAttribute(OUTPUT_ATTRIBUTE)
    )


def hasVoxels(node: Node) -> bool:
    image = node.GetImageData()
    return image is not None and image.GetNumberOfPoints() > 0 and image.GetNumberOfScalarComponents() == 1


def checksum(node: Node) -> int:
    value = 0
    for plane in _rightHanded(node).data.T:
        value = zlib.crc32(plane, value)
    return value


def landmarks(node: Node) -> list[list[float]]:
    volume = _rightHanded(node)
    lattice = _lattice(np.zeros(3), np.array(volume.data.shape) - 1, _LANDMARKS_PER_AXIS).reshape(-1, 3)
    return _transformed(apply_affine(volume.affine, lattice), node.GetParentTransformNode(), None).round(3).tolist()


def snapshot(node: Node) -> Message:
    """The volume as the views show it, under all its transforms, for `worker.sources`."""
    voxels, affine = slicer.util.arrayFromVolume(node), _affine(node)
    message = {"name": node.GetName(), "voxels": voxels.T, "affine": affine.tolist(), "origin": origin(node)}
    if (parent := node.GetParentTransformNode()) is None:
        return message
    if parent.IsTransformToWorldLinear():
        matrix = slicer.util.arrayFromTransformMatrix(parent, toWorld=True)
        return {**message, "affine": (matrix @ affine).tolist()}
    # Hardening here would freeze the window, so the worker gets a coarse map from the world back into the volume.
    points = np.array(landmarks(node))
    low, high = points.min(axis=0), points.max(axis=0)
    sources = _transformed(_lattice(low, high, _WARP_POINTS_PER_AXIS), None, parent)
    return {**message, "warp": {"low": low.tolist(), "high": high.tolist(), "sources": sources}}


def origin(node: Node) -> Message:
    """Where the voxels came from, so that the header, the sidecar and the other frames can be found."""
    if stored := node.GetAttribute(_ORIGIN_ATTRIBUTE):
        return json.loads(stored)
    sequence = _sequenceBehind(node)
    storage = (sequence or node).GetStorageNode()
    path = _dicomFile(node) or (storage and storage.GetFullNameFromFileName())
    found: Message = {"path": path} if path and Path(path).exists() else {}
    if found and (sequence or not node.GetModifiedSinceRead()):
        found["affine"] = _affine(node).tolist()
    return {**found, "frames": sequence.GetNumberOfDataNodes()} if sequence else found


def rememberOrigin(node: Node, known: Message | None = None) -> None:
    """Saving the scene points the node at a copy, which has neither the header nor the other frames."""
    if found := known or origin(node):
        node.SetAttribute(_ORIGIN_ATTRIBUTE, json.dumps(found))


def addVolume(scene: Node, name: str, image: Message, *, output: bool) -> Node:
    """A grey volume from the worker's `voxels` [i, j, k], `affine` and `white`, the value that is drawn white."""
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(scene.GetUniqueNameByString(name) if scene.GetFirstNodeByName(name) else name)
    if output:
        node.SetAttribute(OUTPUT_ATTRIBUTE, "1")
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.array(image["affine"])))
    display = scene.AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
    setGreyWindow(display, image["white"])
    scene.AddNode(node)
    node.SetAndObserveDisplayNodeID(display.GetID())
    slicer.util.updateVolumeFromArray(node, image["voxels"].T)
    return node


def setGreyWindow(display: Node, white: float) -> None:
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, white)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")


def removeNode(node: Node) -> None:
    """Remove a node with its display and storage nodes."""
    if node is None or (scene := node.GetScene()) is None:
        return
    helpers = [
        node.GetNthNodeReference(role, index)
        for role in ("display", "storage")
        for index in range(node.GetNumberOfNodeReferences(role))
    ]
    for each in (node, *helpers):
        if each is not None and scene.IsNodePresent(each):
            scene.RemoveNode(each)


def _affine(node: Node) -> Array:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def _rightHanded(node: Node) -> Volume:
    """The volume as it will be after reopening: Slicer reverses left-handed slices."""
    volume = Volume(slicer.util.arrayFromVolume(node).T, _affine(node))
    return volume if np.linalg.det(volume.affine) > 0 else reversed_slices(volume)


def _lattice(low: Array, high: Array, count: int) -> Array:
    return np.stack(np.meshgrid(*np.linspace(low, high, count).T, indexing="ij"), axis=-1)


def _transformed(points: Array, source: Node, target: Node) -> Array:
    """Map points between two transform nodes, where None is the world."""
    transform, before, after = vtk.vtkGeneralTransform(), vtk.vtkPoints(), vtk.vtkPoints()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    before.SetData(numpy_support.numpy_to_vtk(points.reshape(-1, 3), deep=True))
    after.SetDataTypeToDouble()
    transform.TransformPoints(before, after)
    return numpy_support.vtk_to_numpy(after.GetData()).reshape(points.shape).copy()


def _sequenceBehind(node: Node) -> Node:
    for browser in nodesOf(node.GetScene(), "vtkMRMLSequenceBrowserNode"):
        if sequence := browser.GetSequenceNode(node):
            return sequence
    return None


def _dicomFile(node: Node) -> str:
    instances = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(instances[0]) if instances and database and database.isOpen else ""
