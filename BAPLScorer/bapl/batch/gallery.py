"""gallery.html: every scan with its pictures, the doubtful ones first."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bapl import summary
from bapl.batch.inputs import Source
from bapl.batch.job import PICTURE_HEIGHT
from bapl.batch.store import Store
from bapl.batch.table import PENDING
from bapl.files import written_whole
from bapl.result import RESEARCH_NOTICE, Result

SCANS_PER_PAGE = 50
_ORDER = ("review", "refused", PENDING, "ok")


def write_gallery(store: Store, sources: Sequence[Source]) -> Counter[str]:
    """Returns the number of scans by status. Only one picture is in memory at a time."""
    import jinja2

    from bapl.export.colours import OUTLINE_COLOURS, SCORE_COLOURS, STATUS_COLOURS

    ranks, model = {}, None
    for source in sources:
        record = store.read(source.key)
        ranks[source] = _rank(record.result if record else None)
        model = model or (record.result.model if record else None)
    counts = Counter(_ORDER[rank[0]] for rank in ranks.values())
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("gallery.html").generate(
        scans=((source, store.read(source.key)) for source in sorted(sources, key=ranks.__getitem__)),
        total=len(sources),
        counts={status: counts[status] for status in _ORDER if counts[status]},
        words={**summary.STATUS_WORDS, PENDING: "Not reached yet"},
        summary=summary,
        model=model,
        notice=RESEARCH_NOTICE,
        height=PICTURE_HEIGHT,
        page=SCANS_PER_PAGE,
        status_colours=STATUS_COLOURS,
        grade_colours=SCORE_COLOURS,
        outline_colours=OUTLINE_COLOURS,
    )
    with written_whole(store.gallery) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)
    return counts


def _rank(result: Result | None) -> tuple[int, int, float]:
    """By status, then the most doubts, then the least sure network."""
    if result is None:
        return _ORDER.index(PENDING), 0, 0
    certainty = result.network.probabilities[result.network.grade - 1] if result.network else 0
    return _ORDER.index(result.status), -len(result.reasons), certainty
