"""The processes that `crawler run` starts."""
