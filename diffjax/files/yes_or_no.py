"""The words by which a table's cell says yes or no, in lower case."""

# Spreadsheets write true and false in their user's language.
YES = ("1", "true", "t", "yes", "y", "change", "changed", "wahr", "vrai", "verdadero", "vero")
NO = ("0", "false", "f", "no", "n", "no change", "unchanged", "falsch", "faux", "falso")


def is_yes_or_no(cell: str) -> bool:
    return cell.casefold() in YES + NO
