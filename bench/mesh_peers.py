"""The other libraries' ways with meshes, in the form that peers.py describes."""

import numpy as np
from peers import Array, Call, Peer


def vtk_loop(inputs: list[Array], _threads: int) -> Call:
    """The filter has one thread."""
    import vtk
    from vtk.util import numpy_support

    vertices, triangles, levels = inputs
    points, cells, mesh = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(vertices.astype(np.float32), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)

    def call() -> str:
        loop = vtk.vtkLoopSubdivisionFilter()
        loop.SetInputData(mesh)
        loop.SetNumberOfSubdivisions(int(levels.item()))
        loop.Update()
        return f"{loop.GetOutput().GetNumberOfCells()} triangles"

    return call


MESH_PEERS = [Peer("VTK", "loop-6m", False, vtk_loop)]
