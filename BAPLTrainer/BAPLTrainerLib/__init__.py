"""The Slicer side of BAPLTrainer: a panel and a command, which both run `bapl train` in a child process."""
