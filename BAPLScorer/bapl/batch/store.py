"""A batch's folder. Each scan has one record file, which appears whole, so a kill can lose or double nothing."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bapl.batch.inputs import Source
from bapl.batch.record import FORMAT_VERSION, Record, Settings, stamp_of
from bapl.errors import BaplError
from bapl.files import written_whole

_ADVICE = "Choose another folder, or add --overwrite to drop them."


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def table(self) -> Path:
        return self.folder / "results.csv"

    @property
    def gallery(self) -> Path:
        return self.folder / "gallery.html"

    @property
    def exports(self) -> Path:
        return self.folder / "exports"

    @property
    def state(self) -> Path:
        return self.folder / ".bapl-batch"

    @property
    def staging(self) -> Path:
        return self.state / "staging"

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """Keep other runs out. The system frees the lock when its holder dies."""
        from filelock import FileLock, Timeout

        present = [path.name for path in (self.table, self.gallery) if path.exists()]
        if present and not self.state.exists() and not overwrite:
            raise BaplError(f"{self.folder} holds files that a batch would replace: {', '.join(present)}. {_ADVICE}")
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout as error:
            raise BaplError(f"Another batch is writing to {self.folder}. Wait, or choose another folder.") from error
        try:
            self._sweep()
            yield
        finally:
            self._sweep()
            lock.release()

    def resume(self, sources: Sequence[Source], settings: Settings, overwrite: bool) -> list[Source]:
        """Drop the records that no longer hold, and return the scans still to be scored."""
        wanted = {source.key: source for source in sources}
        stale, strangers, changed = [], 0, set()
        for key in [file.stem for file in self.state.glob("*.json")]:
            record = self.read(key)
            if record and key in wanted and self._holds(record, wanted[key], settings):
                del wanted[key]
                continue
            stale.append(key)
            if record and record.result.status != "refused":
                strangers += key not in wanted
                changed.update(record.settings.differences(settings))
        if changed and not overwrite:
            causes = ", ".join(sorted(changed))
            raise BaplError(f"{self.folder} holds results made with other settings ({causes}). {_ADVICE}")
        if strangers and not overwrite:
            raise BaplError(f"{self.folder} holds results of scans that are not among these ({strangers}). {_ADVICE}")
        if wanted or stale:  # or a kill would leave a table that no longer tells the truth
            self.table.unlink(missing_ok=True)
            self.gallery.unlink(missing_ok=True)
        for key in stale:
            self._drop_exports(key)
            self._file(key).unlink()
        return list(wanted.values())

    def read(self, key: str) -> Record | None:
        """None if there is none, or if a power cut damaged it."""
        import msgspec

        try:
            stored = msgspec.json.decode(self._file(key).read_bytes(), type=dict)
            if stored.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
                raise BaplError(f"{self.folder} was written by a later bapl. Upgrade, or choose another folder.")
            return msgspec.convert(stored, Record)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def keep(self, source: Source, record: Record) -> None:
        import msgspec

        key, identity = source.key, record.result.input
        name = identity.name.encode(errors="replace").decode()  # a file's name need not be Unicode, but JSON must
        record = replace(record, result=replace(record.result, input=replace(identity, name=name)))
        if record.exports:
            stem, _, ending = record.exports.rpartition("-")  # the ending marks it as no folder of scans
            target = self.exports / f"{stem}-{key}-{ending}"
            self.exports.mkdir(exist_ok=True)
            if target.exists():  # a kill came between the exports and their record
                shutil.rmtree(target)
            (self.staging / key / record.exports).rename(target)
            record = replace(record, exports=target.relative_to(self.folder).as_posix())
        with written_whole(self._file(key)) as partial:
            partial.write_bytes(msgspec.json.encode(record))

    def _holds(self, record: Record, source: Source, settings: Settings) -> bool:
        was_read = record.result.input.sha256 is not None  # if not, the cause may have passed, such as a lost drive
        has_exports = (self.folder / record.exports).is_dir()
        return was_read and has_exports and record.settings == settings and record.stamp == stamp_of(source)

    def _drop_exports(self, key: str) -> None:
        record = self.read(key)
        if record and key in Path(record.exports).name:
            shutil.rmtree(self.exports / Path(record.exports).name, ignore_errors=True)

    def _sweep(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        for folder, name in ((self.state, "*"), (self.folder, self.table.name), (self.folder, self.gallery.name)):
            for partial in folder.glob(f".partial-*-{name}"):
                partial.unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return self.state / f"{key}.json"
