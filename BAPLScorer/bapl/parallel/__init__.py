"""Runs one function over many jobs, on this computer's cores or on a Dask cluster."""

from bapl.parallel.jobs import Finished, available_cores, run_jobs
from bapl.parallel.worker import WorkerCrashedError

__all__ = ["Finished", "WorkerCrashedError", "available_cores", "run_jobs"]
