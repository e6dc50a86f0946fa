"""A list as a CSV file that is safe to open in a spreadsheet, and imports to the same list."""

import csv
from io import StringIO

from platestream_serve.access import dates, lists
from platestream_serve.access.entries import NewEntry
from platestream_serve.access.plate_cells import cell_for
from platestream_serve.db.database import Database
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout
from platestream_shared.tables import escape_formula


def export_list(database: Database, layout: Layout, who: str, list_id: int) -> bytes:
    with database.reading() as connection:
        rules = lists.rules_of(connection, layout, list_id)
        stored = lists.stored(connection, list_id)
    audit.note(database, who, "export list", list=rules.name, entries=len(stored))
    file = StringIO()
    csv.writer(file).writerow(NewEntry.model_fields)
    # All cells are quoted, for spreadsheets that would also split at a semicolon.
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        (
            cell_for(row.written),
            escape_formula(row.label),
            dates.to_text(row.valid_from, rules.zone),
            dates.to_text(row.valid_until, rules.zone, end=True),
            row.schedule,
        )
        for row in stored.values()
    )
    return file.getvalue().encode("utf-8-sig")
