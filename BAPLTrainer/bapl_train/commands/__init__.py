"""The subcommands of `bapl` that come with the trainer."""
