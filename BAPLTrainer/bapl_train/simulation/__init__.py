"""Simulated amyloid PET with a known grade. Nothing here needs torch.

>>> subject = simulate_subject(seed=1, grade=2)
>>> subject.volume, subject.truth.scores
"""

from bapl_train.simulation.amyloid import Readers
from bapl_train.simulation.cohort import write_cohort
from bapl_train.simulation.scanner import Scanner
from bapl_train.simulation.subject import Site, Subject, simulate_subject

__all__ = ["Readers", "Scanner", "Site", "Subject", "simulate_subject", "write_cohort"]
