"""Users' text (labels, file names), made inert for the place where it is shown."""


def printable(text: object) -> str:
    """`text` as one terminal line: control characters are shown as escapes, never obeyed."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def cell(text: str) -> str:
    """`text` for a spreadsheet cell: a leading apostrophe keeps it from running as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
