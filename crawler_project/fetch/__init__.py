"""The HTTP client, with the address guard and the limits on size and time."""
