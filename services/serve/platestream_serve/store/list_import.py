"""A list's entries from a spreadsheet's CSV file."""

import re

from platestream_serve.store.lists import NewEntry
from platestream_shared.errors import InputError, explained
from platestream_shared.tables import table_rows, text_of

MOST_ROWS = 200_000
HEADINGS = {
    "plate": "plates licence_plate license_plate number_plate plate_number registration 车牌号",
    "label": "name owner description",
    "valid_from": "from start start_date",
    "valid_until": "until to valid_to end end_date expires expiry expiry_date",
}
_ALIASES = {alias: name for name, aliases in HEADINGS.items() for alias in aliases.split()}
_MADE_A_NUMBER = re.compile(r"\d[.,]?\d*E\+\d+", re.IGNORECASE)


def entries_in(data: bytes, name: str) -> list[NewEntry]:
    """All of them, or an error that gives the line."""
    found: list[NewEntry] = []
    for line, row in table_rows(text_of(data, name), name, ["plate"], _ALIASES):
        if len(found) == MOST_ROWS:
            raise InputError(f"{name}: more than the limit of {MOST_ROWS} rows")
        # Passing over a column of expiry dates would let a plate in for ever.
        if unknown := [h for h, cell in row.items() if cell and h not in NewEntry.model_fields]:
            raise InputError(
                f"{name}:{line}: the column {unknown[0] or 'without a heading'} is not one of "
                f"{', '.join(NewEntry.model_fields)}: rename or remove it"
            )
        if _MADE_A_NUMBER.fullmatch(row["plate"]):
            raise InputError(f"{name}:{line}: the spreadsheet has made a number of this plate")
        with explained(f"{name}:{line}"):
            found.append(NewEntry.model_validate({h: c for h, c in row.items() if c}))
    return found
