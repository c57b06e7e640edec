"""Reruns the experiments of the paper's tables 3 to 7. `bapl_train.commands.study` shows the steps in order."""
