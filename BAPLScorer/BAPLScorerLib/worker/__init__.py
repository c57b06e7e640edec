"""The process that does all long work. Nothing here imports Slicer, Qt or VTK."""
