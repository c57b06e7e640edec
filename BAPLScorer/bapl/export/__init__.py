"""The files that record an analysis. Each writer's libraries load only when it is used."""

from bapl.export.folder import read_result, write_exports

__all__ = ["read_result", "write_exports"]
