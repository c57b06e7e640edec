"""Training, evaluation and simulation for `bapl`."""
