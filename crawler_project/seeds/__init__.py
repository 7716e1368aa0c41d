"""What counts as a seed, and where seeds come from: arguments, files, generators."""
