"""Runs one function over many jobs, on this computer's cores or on a Dask cluster."""

from bapl.parallel.jobs import SCAN_TIME_LIMIT_S, Finished, available_cores, run_jobs
from bapl.parallel.worker import WorkerCrashedError

__all__ = ["SCAN_TIME_LIMIT_S", "Finished", "WorkerCrashedError", "available_cores", "run_jobs"]
