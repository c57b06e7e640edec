"""A workstation on real MRML without the application, whose worker runs in this process when a test lets it."""

from collections import deque

import slicer

from BAPLScorerLib.scene.viewer import Viewer
from BAPLScorerLib.scene.volumes import nodesOf
from BAPLScorerLib.scene.workstation import Workstation
from BAPLScorerLib.worker.jobs import Jobs
from BAPLScorerLib.worker.messages import borrow, decode, encode


class DeferredWorker:
    def __init__(self, folder):
        self.folder = folder
        self.steps = []
        self.waiting = deque()
        self._jobs = Jobs(folder, self.steps.append)

    def submit(self, request, on_reply):
        self.waiting.append((decode(encode(request, self.folder), self.folder), on_reply))

    def interrupt(self):
        """Unlike the real one it still answers, as a worker would whose reply was already on its way."""
        self.forget()

    def forget(self):
        self._jobs.answer({"job": "forget"})

    def answer_one(self):
        request, on_reply = self.waiting.popleft()
        with borrow(encode(self._jobs.answer(request), self.folder), self.folder) as reply:
            on_reply(reply)


class Bench:
    def __init__(self, folder):
        self.scene = scene = slicer.vtkMRMLScene()
        self._application = slicer.vtkSlicerApplicationLogic()
        self._application.SetMRMLScene(scene)
        self._volumes = slicer.vtkSlicerVolumesLogic()
        self._logics = {
            "Colors": slicer.vtkMRMLColorLogic(),
            "Volumes": self._volumes,
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        }
        for name, logic in self._logics.items():
            logic.SetMRMLApplicationLogic(self._application)
            logic.SetMRMLScene(scene)
            self._application.SetModuleLogic(name, logic)
        cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(folder / "cache"))
        files.SetCacheManager(cache)
        scene.SetDataIOManager(files)
        scene.SetCacheManager(cache)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        for name in ("Red", "Yellow", "Green"):
            for kind in ("vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode"):
                scene.AddNewNodeByClass(kind).SetLayoutName(name)

        (folder / "worker").mkdir()
        self.worker = DeferredWorker(folder / "worker")
        self.station = Workstation(scene, self.worker)
        self.viewer = Viewer(self.station)

    def settle(self):
        """Do what the event loop would, until nothing is left to do."""
        while True:
            self.viewer.agreeOnScan()
            self.viewer.update()
            if not self.worker.waiting:
                return
            self.worker.answer_one()

    def add_data(self, path):
        """Load a file with Slicer's own reader, which also puts it in the views."""
        node = self._volumes.AddArchetypeVolume(str(path), path.name.partition(".")[0], 0)
        self.viewer.views.show(node)
        self.settle()
        return node

    def load(self, path):
        self.station.load(path, onChoice=None)
        self.settle()
        return self.station.volume

    def score(self, start=None):
        self.station.score(start)
        self.settle()
        return self.station.result

    def view(self, name):
        return self.scene.GetSingletonNode(name, "vtkMRMLSliceNode")

    def nodes(self, kind):
        return nodesOf(self.scene, kind)

    def close(self):
        self.viewer.close()
        self.station.close()
