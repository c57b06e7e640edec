"""Scores a cohort into one table and one gallery.

>>> batch = score_batch(["scans", "more.csv"], "out", tracer="fbb")
>>> batch.counts, [record.result.centiloid for record in batch.records()]
"""

from bapl.batch.inputs import Source, list_sources
from bapl.batch.record import Record
from bapl.batch.run import Batch, score_batch

__all__ = ["Batch", "Record", "Source", "list_sources", "score_batch"]
