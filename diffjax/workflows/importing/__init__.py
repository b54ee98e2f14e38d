"""The authors' checkpoints as runs."""
