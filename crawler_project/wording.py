"""Singular and plural nouns for the counts in messages."""


def counted(count: int, plural: str) -> str:
    """Return "2 records" or "1 record". The noun's plural must end in a plain "s"."""
    return f"{count} {plural.removesuffix('s') if count == 1 else plural}"
