import pytest

from bapl.measure import measure
from bapl.registration import register
from bapl_train.simulation import Scanner, Site, simulate_subject

ORDINARY = Site(Scanner(resolution_mm=(6, 6), noise=(0.05, 0.05), tilt_degrees=0, cut_share=0))


@pytest.fixture(scope="session")
def negative():
    return simulate_subject(11, 1, site=ORDINARY)


@pytest.fixture(scope="session")
def real_scan(real_data):
    from bapl.reading import read_scan

    return lambda name: read_scan(real_data / "scans" / name).volume.canonical()


@pytest.fixture(
    scope="session", params=["simulated", "native/gaain-101437-fbp.nii.gz", "native/gaain-105858-fbp.nii.gz"]
)
def clean(request):
    """A scan, its registration and its SUVR."""
    if request.param == "simulated":
        volume = request.getfixturevalue("negative").volume
    else:
        volume = request.getfixturevalue("real_scan")(request.param)
    registration = register(volume)
    return volume, registration, measure(registration).suvr
