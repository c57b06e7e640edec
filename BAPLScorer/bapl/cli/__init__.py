"""The `bapl` command."""
