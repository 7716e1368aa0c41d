"""The syntax of a seed, seed files, and the producer's sources."""
