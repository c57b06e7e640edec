"""What BAPLScorer keeps and shows in the MRML scene. Nothing here imports Qt."""
