"""The data that passes between the parts of the crawler. Nothing here makes a decision."""
