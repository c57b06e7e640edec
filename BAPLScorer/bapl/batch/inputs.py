"""From the folders, files and tables that a user names to the list of scans."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bapl.errors import BaplError
from bapl.tables import PATH, SERIES, SUBJECT, TABLE_SUFFIXES, TRACER, Row, parse_tracer, read_table

Inputs = str | Path | Iterable["str | Path | Source"]


@dataclass(frozen=True)
class Source:
    path: Path
    series: str | None = None
    tracer: str | None = None
    subject: str = ""
    name: str = ""
    """The path below the folder that all scans of the batch share, which keeps files of one name apart."""

    @property
    def key(self) -> str:
        """The same for one scan, however its path was spelled."""
        identity = (os.path.normcase(os.path.realpath(self.path)), self.series)
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:20]


def list_sources(inputs: Inputs, *, identify: bool = False) -> list[Source]:
    """Each scan once, in the order given."""
    sources: dict[str, Source] = {}
    for given in _without_repeated_files([inputs] if isinstance(inputs, str | Path) else list(inputs)):
        for source in [given] if isinstance(given, Source) else _sources_in(Path(given), identify):
            first = sources.setdefault(key := source.key, source)
            if first.tracer and source.tracer and first.tracer != source.tracer:
                raise BaplError(f"{source.path} is listed twice, as {first.tracer} and as {source.tracer}.")
            sources[key] = replace(first, tracer=first.tracer or source.tracer, subject=first.subject or source.subject)
    if not sources:
        raise BaplError("No scans were given.")
    return _named(list(sources.values()))


def _without_repeated_files(inputs: list[str | Path | Source]) -> list[str | Path | Source]:
    files = {given: _absolute(given) for given in inputs if not isinstance(given, Source) and Path(given).is_file()}
    if len(files) < 2:
        return inputs
    from bapl.reading import repeated_files

    repeated = repeated_files(list(files.values()))
    return [given for given in inputs if isinstance(given, Source) or files.get(given) not in repeated]


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100, as a link must keep its own name and its sidecar


def _sources_in(given: Path, identify: bool) -> list[Source]:
    if not given.exists():
        raise BaplError(f"There is no file or folder {given}.")
    path = _absolute(given)
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        sources = _sources_in_table(path, identify)
    elif path.is_dir():
        from bapl.reading import find_scans

        sources = [Source(scan.path, scan.series) for scan in find_scans(path)]
    else:
        sources = [Source(path)]
    if not sources:
        raise BaplError(f"No scans were found in {given}.")
    return sources


def _sources_in_table(path: Path, identify: bool) -> list[Source]:
    table = read_table(path, [PATH, TRACER, SERIES, *([SUBJECT] if identify else [])])

    def parse(row: Row) -> Source:
        if not row["path"].strip('"'):
            raise BaplError("the path is missing")
        return Source(table.resolve(row["path"]), row["series"] or None, parse_tracer(row["tracer"]), row["subject"])

    return table.parse(parse)


def _named(sources: list[Source]) -> list[Source]:
    shared = len(os.path.commonprefix([source.path.parent.parts for source in sources]))  # noqa: RUF071
    return [replace(source, name=Path(*source.path.parts[shared:]).as_posix()) for source in sources]
