"""Scripts that run as processes of their own, most of them in the environment of a peer."""
