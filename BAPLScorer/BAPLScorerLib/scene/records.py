"""What the scene stores about one scan: the result, the physician's reads, and the nodes that show them."""

import json
from dataclasses import asdict, replace
from typing import Any

import slicer

from bapl.errors import BaplError
from bapl.result import PhysicianRead, RegionScore, Result
from BAPLScorerLib.scene.volumes import Fingerprint, Node, addVolume, nodesOf, removeNode
from BAPLScorerLib.worker.messages import Message

FORMAT_VERSION = 1

_VERSION_ATTRIBUTE = "BAPL.RecordFormat"
_SOURCE, _COMBINED, _MNI = "source", "combined", "mni"
_ANNOTATIONS = {"patient": "patientAnnotations", "mni": "mniAnnotations"}
_OUTPUTS = (_COMBINED, _MNI, *_ANNOTATIONS.values())


class Record:
    """A view of one hidden node. It belongs to a volume and to the voxels that the volume held at the time."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and other.node is self.node

    @classmethod
    def all(cls, scene: Node) -> list["Record"]:
        nodes = nodesOf(scene, "vtkMRMLScriptedModuleNode")
        return [cls(node) for node in nodes if node.GetAttribute(_VERSION_ATTRIBUTE)]

    @classmethod
    def find(cls, volume: Node, checksum: int) -> "Record | None":
        for record in cls.all(volume.GetScene()):
            if record.source is volume and int(record.node.GetAttribute(_VERSION_ATTRIBUTE)) > FORMAT_VERSION:
                raise BaplError("This scan's result was saved by a newer version of the extension. Please update it.")
            if record.source is volume and record.checksum == checksum:
                return record
        return None

    @classmethod
    def create(cls, volume: Node, checksum: int) -> "Record":
        scene = volume.GetScene()
        for older in cls.all(scene):
            if older.source is volume:  # the voxels have changed since; only a physician's words are worth keeping
                if older.reads:
                    older.clearResult()
                else:
                    older.remove()
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetName("BAPL record")
        node.SetAttribute(_VERSION_ATTRIBUTE, str(FORMAT_VERSION))
        node.SetHideFromEditors(True)
        scene.AddNode(node)
        node.SetNodeReferenceID(_SOURCE, volume.GetID())
        record = cls(node)
        record._set("checksum", checksum)
        return record

    @property
    def source(self) -> Node:
        return self.node.GetNodeReference(_SOURCE)

    @property
    def scoredVolume(self) -> Node:
        """The source, or the image made from it where frames were combined or a warp was applied."""
        return self.node.GetNodeReference(_COMBINED if self._get("combined") else _SOURCE)

    @property
    def mniVolume(self) -> Node:
        return self.node.GetNodeReference(_MNI)

    @property
    def volumes(self) -> list[Node]:
        return [node for role in (_SOURCE, _COMBINED, _MNI) if (node := self.node.GetNodeReference(role))]

    @property
    def checksum(self) -> int:
        return self._get("checksum")

    @property
    def analysis(self) -> Message:
        """All that the worker needs, beside the voxels, to take the scan up again without registering it."""
        return self._get("analysis")

    @property
    def options(self) -> Message:
        return self._get("options")

    @property
    def slabRange(self) -> list[int] | None:
        """The coronal positions between which the model can centre a slab."""
        return self._get("slabRange")

    @property
    def reads(self) -> list[PhysicianRead]:
        """Every read that was saved, the first one first."""
        return [
            PhysicianRead(**{**fields, "regions": tuple(RegionScore(**region) for region in fields["regions"])})
            for fields in self._get("reads") or []
        ]

    @property
    def modelSeen(self) -> bool:
        return bool(self._get("modelSeen"))

    @property
    def lacksImages(self) -> bool:
        """Whether the user has deleted an image that the stored result needs."""
        return self._get("result") is not None and not (self.mniVolume and self.scoredVolume)

    def annotations(self, space: str) -> Node:
        return self.node.GetNodeReference(_ANNOTATIONS[space])

    def annotationsAreCurrent(self, space: str) -> bool:
        return space in self._get("annotated")

    def result(self, fingerprint: Fingerprint) -> Result | None:
        """The result with the latest read, unless the volume has moved or a scored image has been deleted."""
        text = self._get("result")
        if text is None or not fingerprint.matches(Fingerprint(self.checksum, self._get("landmarks"))):
            return None
        result = Result.from_json(text)
        if result.status != "refused" and self.lacksImages:
            return None
        return replace(result, physician_read=next(reversed(self.reads), None))

    def storeAnalysis(self, reply: Message, options: Message, fingerprint: Fingerprint) -> None:
        self.clearResult()
        for role, suffix in ((_COMBINED, "as scored"), (_MNI, "MNI")):
            if role in reply:
                node = addVolume(self.node.GetScene(), f"{self.source.GetName()} {suffix}", reply[role], output=True)
                self.node.SetNodeReferenceID(role, node.GetID())
        self._set("combined", _COMBINED in reply)
        self._set("landmarks", fingerprint.landmarks)
        self._set("analysis", reply.get("analysis"))
        self.storeResult(reply, options)

    def storeResult(self, reply: Message, options: Message) -> None:
        self._set("result", reply["result"])
        self._set("options", options)
        self._set("slabRange", reply.get("slab_range"))
        self._set("annotated", [])

    def storeAnnotations(self, space: str, node: Node) -> None:
        removeNode(self.annotations(space))
        node.SetName(f"{self.source.GetName()}{' MNI' if space == 'mni' else ''} BAPL annotations")
        self.node.SetNodeReferenceID(_ANNOTATIONS[space], node.GetID())
        self._set("annotated", [*self._get("annotated"), space])

    def addRead(self, read: PhysicianRead) -> None:
        self._set("reads", [asdict(each) for each in (*self.reads, read)])
        self._set("annotated", [])

    def markModelSeen(self) -> None:
        self._set("modelSeen", True)

    def clearResult(self) -> None:
        self._set("result", None)
        for role in _OUTPUTS:
            removeNode(self.node.GetNodeReference(role))
            self.node.SetNodeReferenceID(role, None)

    def remove(self) -> None:
        outputs = [self.node.GetNodeReference(role) for role in _OUTPUTS]
        for node in (self.node, *outputs):
            removeNode(node)

    def _get(self, name: str) -> Any:
        return json.loads(self.node.GetParameter(name) or "null")

    def _set(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))
