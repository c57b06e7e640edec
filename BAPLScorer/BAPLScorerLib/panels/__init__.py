"""The sections of the module panel. Each wires the controls of one .ui file."""
