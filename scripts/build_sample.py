"""Rebuild the bundled sample: a simulated florbetaben scan with widespread plaque."""

from bapl import SAMPLE_SCAN
from bapl_train.simulation import Scanner, Site, simulate_subject
from bapl_train.simulation.cohort import write_scan

SITE = Site(Scanner(resolution_mm=(5.5, 5.5), noise=(0.05, 0.05), tilt_degrees=15, cut_share=0))

if __name__ == "__main__":
    write_scan(simulate_subject(seed=4, grade=3, site=SITE).volume, SAMPLE_SCAN)
