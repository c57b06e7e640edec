"""The worker as a real process, started as Slicer starts it. None of this needs Slicer."""

import os
import subprocess
import sys

import numpy as np
import pytest

from bapl.errors import BaplError
from bapl.volume import Volume
from BAPLScorerLib.worker.brainsfit import BrainsFit
from BAPLScorerLib.worker.messages import decode, encode
from support.launcher import ROOT

CHILD = ROOT / "BAPLScorer" / "BAPLScorerLib" / "child.py"


def test_the_worker_uses_its_own_bapl_survives_an_error_and_leaves_nothing_when_its_input_closes(tmp_path):
    (tmp_path / "bapl.py").write_text("raise SystemExit('the copy that pip installed')")
    folder = tmp_path / "worker"
    folder.mkdir()
    command = [sys.executable, CHILD, "BAPLScorerLib.worker", folder]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:

        def ask(**request):
            worker.stdin.write(encode(request, folder))
            worker.stdin.flush()
            return decode(worker.stdout.readline(), folder)

        failure = ask(job="Hong Gildong")
        assert "Hong Gildong" in failure["error"]
        assert "Hong Gildong" not in failure["log"]
        assert "no such file" in ask(job="load", path=str(tmp_path / "홍길동.nii"), series=None, tracer=None)["error"]
        encode({"voxels": np.ones(3)}, folder)
    assert worker.returncode == 0
    assert not folder.exists()


@pytest.mark.parametrize(("executable", "cause"), [("missing", "could not be started"), (sys.executable, "code 2")])
def test_a_failed_brainsfit_is_an_error_and_leaves_no_images(tmp_path, executable, cause):
    image = Volume(np.ones((4, 4, 4), np.float32), np.eye(4))
    with pytest.raises(BaplError, match=f"BRAINSFit failed: .*{cause}"):
        BrainsFit(tmp_path / executable, tmp_path).align(image, image, np.eye(4))
    assert not any(tmp_path.iterdir())
