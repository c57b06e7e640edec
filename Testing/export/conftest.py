import shutil
import sysconfig
from types import SimpleNamespace

import nrrd
import numpy as np
import pytest

from bapl.export import write_exports
from bapl.volume import RAS_TO_LPS, Volume
from support.analyses import OWN_READ, left_frontal_analysis, with_result


@pytest.fixture(scope="session")
def analysis():
    return with_result(left_frontal_analysis(), physician_read=OWN_READ)


@pytest.fixture(scope="session")
def exported(analysis, tmp_path_factory):
    """The folder of one whole export, on a path that is not ASCII."""
    return write_exports(analysis, tmp_path_factory.mktemp("판독 é"))[0].parent


@pytest.fixture(scope="session")
def read_segments():
    """Reads a .seg.nrrd with pynrrd into its segments by ID."""

    def read(path):
        layers, header = nrrd.read(str(path))
        to_lps = np.eye(4)
        to_lps[:3] = np.transpose([*header["space directions"][1:], header["space origin"]])
        segments = {}
        while f"Segment{len(segments)}_ID" in header:
            prefix = f"Segment{len(segments)}_"
            fields = {key.removeprefix(prefix): value for key, value in header.items() if key.startswith(prefix)}
            segments[fields["ID"]] = SimpleNamespace(
                mask=Volume(layers[int(fields["Layer"])] == int(fields["LabelValue"]), RAS_TO_LPS @ to_lps),
                name=fields["Name"],
                colour=tuple(round(float(share) * 255) for share in fields["Color"].split()),
                tags=dict(tag.split(":", 1) for tag in fields["Tags"].split("|") if tag),
            )
        return segments

    return read


@pytest.fixture(scope="session")
def program():
    """Finds a program in this environment or on the path, or skips the test."""

    def find(name, package):
        found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
        return found or pytest.skip(f"{name} is not installed ({package})")

    return find
