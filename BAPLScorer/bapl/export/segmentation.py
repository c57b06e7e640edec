"""The report as annotations, in Slicer's .seg.nrrd format."""

from __future__ import annotations

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import numpy as np

from bapl.export.grid_map import GridMap, mni_map, patient_map
from bapl.export.segments import Segment, result_segments
from bapl.export.tags import result_tags
from bapl.files import written_whole
from bapl.volume import RAS_TO_LPS, Array, apply_affine

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

Space = Literal["patient", "mni"]


def write_segmentation(analysis: Analysis, path: Path, *, space: Space = "patient", quick: bool = False) -> None:
    """The slabs, regions, reference and raised cortex, each tagged with the whole result.

    `quick` is for a file that is loaded at once: it holds only the box around the brain, uncompressed.
    """
    _write(path, _grid(analysis, space), result_segments(analysis), result_tags(analysis.result), quick)


def _grid(analysis: Analysis, space: Space) -> GridMap:
    return mni_map() if space == "mni" else patient_map(analysis)


def _write(path: Path, grid: GridMap, segments: Sequence[Segment], tags: dict[str, str], quick: bool) -> None:
    layers, layer_numbers = _pack(grid, segments)
    box = np.stack([grid.boxed(layer) for layer in layers], axis=-1)
    box_size = np.array(grid.inside.shape[::-1])
    offset, size = (grid.start, box_size) if quick else (np.zeros(3, int), np.array(grid.shape))
    extent = _joined(np.transpose([grid.start - offset, grid.start - offset + box_size - 1]).ravel())

    header = ["NRRD0004", *_geometry_lines(grid, offset, size, len(layers)), f"encoding: {'raw' if quick else 'gzip'}"]
    header += [f"Segmentation_{key}:={value}" for key, value in _segmentation_fields(grid, offset).items()]
    for index, (segment, layer) in enumerate(zip(segments, layer_numbers, strict=True)):
        fields = _segment_fields(segment, tags) | {"Extent": extent, "LabelValue": index + 1, "Layer": layer}
        header += [f"Segment{index}_{key}:={value}" for key, value in fields.items()]

    with written_whole(path) as partial, partial.open("wb") as file:
        file.write("\n".join([*header, "", ""]).encode())
        if quick:
            file.write(box.data)
        else:
            _write_whole_grid(file, grid, box)


def _pack(grid: GridMap, segments: Sequence[Segment]) -> tuple[list[Array], list[int]]:
    """Put each segment in the first layer where it overlaps nothing. Its label is its place in the list, from 1."""
    layers: list[Array] = []
    layer_numbers = []
    for label, segment in enumerate(segments, start=1):
        members = grid.members(segment)
        number = next((n for n, layer in enumerate(layers) if not layer[members].any()), len(layers))
        if number == len(layers):
            layers.append(np.zeros(len(members), np.uint8))
        layers[number][members] = label
        layer_numbers.append(number)
    return layers, layer_numbers


def _write_whole_grid(file: BinaryIO, grid: GridMap, box: Array) -> None:
    slices, rows, columns = grid.box
    plane = np.zeros((grid.shape[1], grid.shape[0], box.shape[-1]), np.uint8)
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
        for k in range(grid.shape[2]):
            plane[rows, columns] = box[k - slices.start] if slices.start <= k < slices.stop else 0
            compressed.write(plane.data)


def _geometry_lines(grid: GridMap, offset: Array, size: Array, layers: int) -> list[str]:
    to_lps = RAS_TO_LPS @ grid.affine
    return [
        "type: unsigned char",
        "dimension: 4",
        "space: left-posterior-superior",
        f"sizes: {layers} {_joined(size)}",
        "space directions: none " + " ".join(f"({_joined(axis, ',')})" for axis in to_lps[:3, :3].T),
        "kinds: list domain domain domain",
        f"space origin: ({_joined(apply_affine(to_lps, offset.astype(float)), ',')})",
    ]


def _segmentation_fields(grid: GridMap, offset: Array) -> dict[str, str]:
    whole_extent = np.ravel([(0, size - 1) for size in grid.shape])
    geometry = f"{_joined(grid.affine.ravel(), ';')};{_joined(whole_extent, ';')};"
    return {
        "MasterRepresentation": "Binary labelmap",
        "ContainedRepresentationNames": "Binary labelmap|",
        "ConversionParameters": f"Reference image geometry|{geometry}|The grid of the scan.&",
        "ReferenceImageExtentOffset": _joined(offset),
    }


def _segment_fields(segment: Segment, shared_tags: dict[str, str]) -> dict[str, object]:
    tags = {
        "TerminologyEntry": segment.terminology.slicer_entry(),
        "DICOM.SegmentAlgorithmType": "AUTOMATIC",
        "DICOM.SegmentAlgorithmName": "bapl",
        "BAPL.Kind": segment.kind,
        **segment.tags,
        **shared_tags,
    }
    return {
        "ID": segment.id,
        "Name": " ".join(segment.name.split()),  # a model names its own slabs, and a line end would end the field
        "NameAutoGenerated": 0,
        "Color": _joined(np.round(np.divide(segment.colour, 255), 6)),
        "ColorAutoGenerated": 0,
        "Tags": "".join(f"{key}:{value}|" for key, value in tags.items()),
    }


def _joined(numbers: Array, separator: str = " ") -> str:
    return separator.join(map(str, numbers.tolist()))
