"""Users' text in output."""


def escape_control_characters(text: str) -> str:
    """Return `text` on one line, with each non-printable character as its Python escape."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
