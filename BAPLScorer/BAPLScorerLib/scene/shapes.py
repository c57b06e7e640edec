"""Surfaces in MNI space whose cuts through the slice views draw the slab and the template's outlines."""

from collections.abc import Callable
from functools import cache

import numpy as np
import vtk
from vtk.util import numpy_support

from bapl.atlas import GRID_AFFINE
from bapl.slabs import Slab
from bapl.volume import Array

_BRAIN_BOX_MM = {"x": (-78.0, 78.0), "y": (-112.0, 78.0), "z": (-62.0, 88.0)}
_SLAB_SUBDIVISIONS = 6  # enough to follow the smooth warp into the patient's space


def slabSurface(slab: Slab) -> vtk.vtkPolyData:
    bounds = {**_BRAIN_BOX_MM, "y" if slab.plane == "coronal" else "z": slab.bounds_mm}
    box = vtk.vtkTessellatedBoxSource()
    box.SetBounds(*(limit for limits in bounds.values() for limit in limits))
    box.SetLevel(_SLAB_SUBDIVISIONS)
    box.Update()
    return box.GetOutput()


@cache
def outlineSurfaces() -> dict[str, vtk.vtkPolyData]:
    from bapl.export.pictures import template_outlines

    return {name: _surface(mask) for name, mask in template_outlines().items()}


def mapped(surface: vtk.vtkPolyData, mapping: Callable[[Array], Array]) -> vtk.vtkPolyData:
    points = vtk.vtkPoints()
    points.SetData(numpy_support.numpy_to_vtk(mapping(numpy_support.vtk_to_numpy(surface.GetPoints().GetData())), True))
    copy = vtk.vtkPolyData()
    copy.ShallowCopy(surface)
    copy.SetPoints(points)
    return copy


def _surface(mask: Array) -> vtk.vtkPolyData:
    image = vtk.vtkImageData()
    image.SetDimensions(mask.shape)
    image.SetSpacing(np.diag(GRID_AFFINE)[:3])
    image.SetOrigin(GRID_AFFINE[:3, 3])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask.ravel(order="F").astype(np.float32), True))
    smooth = vtk.vtkImageGaussianSmooth()
    smooth.SetInputData(image)
    smooth.SetStandardDeviation(0.7)
    smooth.SetRadiusFactor(3)
    contour = vtk.vtkFlyingEdges3D()
    contour.SetInputConnection(smooth.GetOutputPort())
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    return contour.GetOutput()
