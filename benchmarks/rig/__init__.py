"""What the parts share: processes, servers, crawlers and simulated workers."""
