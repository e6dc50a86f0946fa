"""Lists from files as spreadsheets save them, and what giving a plate again does."""

import csv
import zipfile
from datetime import date, datetime, time
from io import BytesIO, StringIO
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from platestream_serve.access import dates, list_editing, list_import, lists, schedules
from platestream_serve.access.entries import EntryChange, ListEntry, ListRules, NewEntry
from platestream_serve.access.faults import faults_of
from platestream_serve.access.list_changes import plan
from platestream_serve.access.list_export import export_list
from platestream_serve.access.list_files import MAX_ROWS, FileOptions, Refusal, read_list
from platestream_serve.access.list_import import ImportOptions, import_list
from platestream_serve.access.matching import Clock
from platestream_serve.db.schema import entries, now
from platestream_serve.site.layout import Layout
from platestream_shared import workbooks
from platestream_shared.config import Config
from platestream_shared.errors import Conflict, PlatestreamError

ZONE = ZoneInfo("Europe/Bratislava")
LAYOUT = Layout(Config(timezone="Europe/Bratislava"))
RULES = ListRules("cars", "allow", ZONE, zoned=True)


def filled(entry):
    return tuple(filter(None, entry.as_typed().values()))


def read(data, **options):
    data = data.encode() if isinstance(data, str) else data
    rows = read_list(data, "cars", RULES, FileOptions(**options)).rows
    return [filled(ListEntry.of(None, row, ZONE)) for row in rows]


def refusal(data, **options):
    with pytest.raises(Refusal) as caught:
        read(data, **options)
    return caught.value


def workbook(*rows, change=lambda sheet: None):
    book, file = openpyxl.Workbook(), BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def rewritten(data, old, new):
    file = BytesIO()
    with zipfile.ZipFile(BytesIO(data)) as source, zipfile.ZipFile(file, "w", 8) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        'plate,label,valid_until\nZA123AB,"Van, blue",2030-02-01\n京A12345,,\n',
        "\ufeffStaff cars 2030;;\r\n;;\r\nPlate;Label;Valid until\r\nza "
        "123-ab;Van, blue;1.2.2030\r\n;;\r\nPlate;Label;Valid until\r\n京A·12345;;\r\n",
        "sep=;\nLicence plate;Name;Expires;\n ZA123AB ; Van, blue ;01.02.2030;\n\n京\uff2112345\n",
        "valid_until\tlabel\tplate\r2030/2/1\tVan, blue\tZA123AB\r\t\t京A12345",
        "Plate No.\tOwner\tExpiration\nZA123AB\tVan, blue\t1-Feb-30\n京A12345".encode("utf-16"),
        '车牌号码,车主,有效期至\nZA123AB,"Van, blue",2030年2月1日\n京A12345,,'.encode("gbk"),
        "Plates\nplate|name|description|until|Notes\nZA123AB|Van|blue|47515|\n京A12345",
        workbook(
            ["Lot 5"],
            [],
            [None, "Plate No.", "Name", "Expiry"],
            [None, "ZA123AB", "Van, blue", date(2030, 2, 1)],
            [None, "京A12345"],
            change=lambda sheet: sheet.merge_cells("A1:D1"),
        ),
    ],
    ids=range(8),
)
def test_files_as_spreadsheets_save_them(data):
    assert read(data) == [("ZA123AB", "Van, blue", "2030-02-01"), ("京A12345",)]


@pytest.mark.parametrize(
    ("plate", "label", "encoding"),
    [
        ("TÜ-AB 123", "Gärtnerei Süd", "cp1252"),
        ("AB12345", "Rørlegger på Ås", "cp1252"),
        ("ZA123AB", "Upratovacia čata", "cp1250"),
        ("ČK123AB", "Čistoća", "cp1250"),
        ("京A12345", "保洁", "gbk"),
        ("A11", "Café", "utf-16-le"),
    ],
)
def test_encodings(plate, label, encoding):
    assert read(f"plate;label\r\n{plate};{label}\r\n".encode(encoding)) == [(plate, label)]


def test_a_letter_that_depends_on_the_code_page_is_not_guessed():
    data = "plate;label\nÈK123AB;Crèche à côté de l'hôtel".encode("cp1252")
    assert "`encoding`" in str(refusal(data))
    assert read(data, encoding="cp1250")[0][0] == "ČK123AB"


@pytest.mark.parametrize(
    "cell",
    "15 January 2020|Jan 15, 2020|2020年1月15日|43845|1/15/2020|15/01/2020|15-Jan-20|20200115|"
    "Wednesday, January 15th, 2020|15. 1. 2020|2020. 01. 15.".split("|"),
)
def test_an_expiry_however_it_is_written(cell):
    assert read(f'plate,Expiration\nA11,"{cell}"') == [("A11", "2020-01-15")]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("1/15/2030 6:00 PM", "2030-01-15 18:00"),
        ("1/15/2030 12:30:00\u202fAM", "2030-01-15 00:30"),
        ("43845.75", "2020-01-15 18:00"),
        ("2030-01-15T17:00:00Z", "2030-01-15 18:00"),
        ("2030-01-15 0:00", "2030-01-14"),
    ],
)
def test_an_expiry_with_a_time(cell, meant):
    assert read(f"plate,until\nA11,{cell}") == [("A11", meant)]


def test_the_order_of_a_date_is_never_guessed_even_from_its_neighbours():
    data = "plate,until\nA11,1/15/2030\nB22,01/02/2030"
    refused = refusal(data)
    assert refused.reading.needs_date_order and [p.line for p in refused.problems] == [3]
    assert read(data, date_order="mdy") == [("A11", "2030-01-15"), ("B22", "2030-01-02")]
    assert [problem.line for problem in refusal(data, date_order="dmy").problems] == [2]
    assert refusal("plate,until\nA11,15/01/30").reading.needs_date_order


@pytest.mark.parametrize(
    ("data", "schedule"),
    [
        ("plate,Hours\nA11,Mon-Fri 08:00-18:00", "Mon-Fri 08:00-18:00"),
        ("plate,Days,Hours\nA11,Mon-Fri,8:00 AM - 6:00 PM", "Mon-Fri 08:00 - 18:00"),
        ("plate,schedule\nA11,Mon to Fri 8am-12pm", "Mon-Fri 08:00-12:00"),
        (
            'plate,days,hours\nA11,Mon;Tue,"8:00-9:00, 13:00-14:00"',
            "Mon,Tue 8:00-9:00; Mon,Tue 13:00-14:00",
        ),
        (
            workbook(["plate", "hours from", "hours until"], ["A11", time(8), time(18)]),
            "08:00-18:00",
        ),
    ],
    ids=range(5),
)
def test_days_and_hours(data, schedule):
    assert read(data) == [("A11", schedule)]


@pytest.mark.parametrize(
    "cell",
    "ZA123AB, KE999XY|ZA123AB KE999XY|ZA 123 AB KE 999 XY|A11/B22|A11\nB22|90043.0|1.23E+45|1-Mar|"
    "Mar-01|01. Mrz|3月1日|2030-03-01|1.3.2030|#N/A|#REF!|n/a|Total|TOTAL 25|=A1|-|TBD".split("|"),
)
@pytest.mark.parametrize("personalised", [False, True])
def test_cells_that_are_no_plates(cell, personalised):
    data = f'plate,label\nA11,Van\n"{cell}",Car'
    assert [p.line for p in refusal(data, personalised=personalised).problems] == [3]
    assert read(data, skip_lines=[3]) == [("A11", "Van")]


def test_plates_that_only_resemble_those():
    plates = ["MAR-01", "12-345-67", "51A-123.45", "MH12 AB1234", "90043", "1E234", "ab12 cde"]
    assert len(read("\n".join(["plate", *plates]))) == len(plates)
    assert "`personalised`" in str(refusal("plate\nA11\nVISITORS"))
    assert read("plate\nGOFAST", personalised=True) == read("plate\n'GOFAST") == [("GOFAST",)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("plate,valid_until\nA11,2030-02-31", "cars:2: valid_until: '2030-02-31'"),
        ("plate,until\nA11,6:00 PM", "write a date as"),
        ("plate,until\nA11,2030", "write a date as"),
        ("plate,until\nA11,31-Dec-99", "four digits"),
        ("plate,until\nA11,2030-01-01 08:00-18:00", "write a date as"),
        ("plate,from,until\nA11,2030-02-02,2030-01-01", "before valid_from"),
        ("plate,until,expires\nA11,,2030-01-01", "both valid_until"),
        ("plate,Blocked\nA11,\nB22,yes", "'Blocked', with 'yes'"),
        ("plate,label\nA11,Van, blue", "3 (no heading), with 'blue'"),
        ('plate,label\nA11,"Van\nB22,Car', "cars:2: not CSV, or a quote is not closed"),
        ("plate,label\n,Van", "cars:2: plate"),
        ("plate,schedule\nA11,weekdays", "a schedule looks like"),
        ("plate,schedule\nA11,1:00-6:00 PM", "both ends"),
        ("plate,days\nA11,30", "days look like"),
        ("plate,hours from,hours until\nA11,8:00,", "a schedule looks like"),
        ("plate,schedule,days\nA11,Mon,Tue", "cannot all be filled"),
        ("Fahrzeug\nA11", "no column holds the plates"),
        ("A11\nplate\nZ22", "cars:1: this may be a heading or a plate"),
        ("\ufeffplate,label\nA11,V\0n", "NUL character"),
        ("", "no rows"),
        (b"\xd0\xcf\x11\xe0 of 1997", "save it as .xlsx"),
        (b"PK\x03\x04 cut off", "not a readable .xlsx"),
        (workbook(["plate", "until"], ["A11", "#N/A"]), "cars:2: valid_until"),
        (workbook(["plate", "until"], ["A11", "=TODAY()"]), "formula in B2 has no result"),
        (workbook(["plate"], [date(2030, 3, 1)]), "made a date"),
        (
            workbook(
                ["plate", "until"], ["A11", 43845], ["B22"], change=lambda s: s.merge_cells("B2:B3")
            ),
            "B2:B3 are merged",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_is_refused_with_its_cause(data, cause):
    assert cause in str(refusal(data))


def test_every_column_is_understood_mapped_or_ignored():
    data = "#,Plate,Phone,Good through\n1,A11,0900-123-456,15 January 2020"
    refused = refusal(data)
    assert [(c.heading, c.samples, c.meaning) for c in refused.reading.columns] == [
        ("#", ["1"], None),
        ("Plate", ["A11"], "plate"),
        ("Phone", ["0900-123-456"], None),
        ("Good through", ["15 January 2020"], None),
    ]
    assert "column=#:FIELD" in str(refused)
    columns = {"#": "ignore", "3": "ignore", "good through": "valid_until"}
    assert read(data, columns=columns) == [("A11", "2020-01-15")]
    assert "no column 'Fax'" in str(refusal(data, columns=columns | {"Fax": "ignore"}))


def test_a_file_without_a_header_loses_no_row():
    assert read("A11\r\nB22\r\n") == [("A11",), ("B22",)]
    columns = {"1": "plate", "2": "label"}
    assert read("A11;Owner\nB22;Van", columns=columns) == [("A11", "Owner"), ("B22", "Van")]
    assert read("Auto;Wer\nB22;Van", columns=columns) == [("B22", "Van")]
    words = {"columns": {"1": "plate"}, "personalised": True}
    assert read("GOFAST\nB22", header_line=0, **words) == [("GOFAST",), ("B22",)]
    assert "`header_line`" in str(refusal("GOFAST\nB22", **words))


def test_a_workbook_is_read_as_it_is_shown():
    def pad(sheet):
        sheet["A3"].number_format = "00000"

    rows = ["plate", "until"], [90043, datetime(2030, 1, 15, 18)], [123, "=B2"]
    data = rewritten(workbook(*rows, change=pad), b"</f><v />", b"</f><v>43845</v>")
    data = rewritten(data, b'ref="A1:B3"', b'ref="A1:A1"')
    assert read(data) == [("90043", "2030-01-15 18:00"), ("00123", "2020-01-15")]


def test_one_of_several_sheets_must_be_chosen():
    data = workbook(["A11"], change=lambda s: s.parent.create_sheet("Banned").append(["B22"]))
    assert refusal(data).reading.sheets == ["Sheet", "Banned"]
    assert read(data, sheet="Banned") == [("B22",)]


def test_limits(monkeypatch):
    assert "limit of 200,000 rows" in str(refusal("A11\n" * (MAX_ROWS + 1)))
    assert "limit of 200 columns" in str(refusal("plate" + ",x" * 200))
    small = workbook(["plate"], ["A11"])
    for padding in (b" " * workbooks.MAX_UNPACKED_BYTES, b"<c/>" * workbooks.MAX_TAGS):
        bomb = rewritten(small, b"</sheetData>", padding + b"</sheetData>")
        assert len(bomb) < 10**6 and "larger than the limit" in str(refusal(bomb))
    entity = b'<!DOCTYPE w [<!ENTITY a "aaaa">]><worksheet'
    assert "not a readable" in str(refusal(rewritten(small, b"<worksheet", entity)))
    monkeypatch.setattr(workbooks, "MAX_CELLS", 1000)
    far_down = rewritten(small, b'<row r="2"', b'<row r="9999999999"')
    assert "larger than the limit" in str(refusal(far_down))


class OneList:
    def __init__(self, database, kind="allow", name="cars"):
        new = lists.NewList(name=name, kind=kind)
        self.database, self.id = database, list_editing.create_list(database, LAYOUT, "a", new).id
        self.args = database, LAYOUT, "admin", self.id

    def load(self, data, **options):
        data = data.encode() if isinstance(data, str) else data
        return import_list(*self.args, data, "cars", ImportOptions(**options))

    def add(self, plate, keep_others=False, **fields):
        new = NewEntry(plate=plate, **fields)
        return list_editing.add_entry(*self.args, new, keep_others=keep_others)

    def entries(self, **wanted):
        with self.database.reading() as connection:
            return lists.find_entries(connection, LAYOUT, self.id, **wanted).items

    def shown(self, **wanted):
        return [filled(entry) for entry in self.entries(**wanted)]


def counts(report):
    return report.added, report.changed, report.removed, report.unchanged


@pytest.mark.parametrize(
    ("listed", "again"),
    [("ZA103AB", "za 103-ab"), ("ZA1O3AB", "ZA103AB"), ("BNO1234", "B-NO 1234")],
)
@pytest.mark.parametrize("by_import", [False, True])
def test_a_car_that_was_just_restricted_stays_out(database, listed, again, by_import):
    cars = OneList(database)
    cars.add(listed, label="Van")
    if by_import:
        report = cars.load(f"plate,until\n{again},2020-01-15")
    else:
        report = cars.add(again, valid_until="2020-01-15")
    assert counts(report) == (0, 1, 0, 0)
    cars.load(f"plate\n{again}")
    with database.reading() as connection:
        (entry,) = lists.entries_for(connection, listed)
    assert (entry.label, entry.lapse(Clock(now(), ZONE))) == ("Van", "expired")


def test_a_plate_may_have_several_entries_but_none_that_voids_another(database):
    cars = OneList(database)
    cars.load("plate,label,schedule\nA11,Early,Mon\nA11,Late,Sat\nB22,,")
    assert counts(cars.load("plate\nA11")) == (0, 0, 0, 2)
    assert counts(cars.load("plate,until\nA11,2030-12-31")) == (0, 2, 0, 0)
    cars.add("A11", keep_others=True, schedule="Sun")
    assert cars.shown(text="A11") == [
        ("A11", "Early", "2030-12-31", "Mon"),
        ("A11", "Late", "2030-12-31", "Sat"),
        ("A11", "Sun"),
    ]
    with pytest.raises(Conflict, match="lets it in at any time"):
        cars.add("B22", keep_others=True, schedule="Sun")
    with pytest.raises(Conflict, match="lets it in at any time"):
        list_editing.edit_entry(*cars.args, cars.entries()[-1].id, EntryChange(schedule=""))
    with pytest.raises(Refusal, match="lets it in at any time"):
        cars.load("plate,until\nC33,\nC33,2020-01-15")
    with pytest.raises(Refusal, match="lets it in at any time"):
        cars.load("plate,until\nBNO1234,\nB-NO 1234,2020-01-15")
    with pytest.raises(Refusal, match="end before it begins"):
        cars.load("plate,from\nA11,2031-06-01")
    assert counts(cars.add("A11", label="Once", schedule="Tue")) == (0, 1, 2, 0)


def test_a_limit_that_the_first_release_left_void_is_reported_until_it_is_given_again(database):
    def faults():
        with database.reading() as connection:
            return faults_of(connection, LAYOUT)

    cars = OneList(database)
    cars.load("plate,schedule\nA11,Mon\nA11,Tue\nB22,")
    assert faults() == []
    with database.writing() as connection:  # as 0.1.0 stored a plate that was added again
        twin = connection.execute(entries.select().filter_by(plate="B22")).one()._asdict()
        del twin["id"]
        connection.execute(entries.insert(), twin | {"valid_until": 1000})
    (fault,) = faults()
    assert "list 'cars'" in fault and "at any time" in fault and "B22" not in fault
    cars.add("B22", valid_until="2020-01-15")
    assert faults() == []


def test_a_ban_that_had_ended_holds_again_and_another_spelling_lifts_none(database):
    banned = OneList(database, "deny")
    banned.load("plate,until\nA11,2020-01-15\nBO22,")
    banned.load("plate\nA11")
    banned.add("B022", valid_until="2020-01-15")
    assert banned.shown() == [("A11",), ("BO22",), ("B022", "2020-01-15")]


@pytest.mark.parametrize("replace", [False, True])
def test_a_dry_run_shows_what_the_import_then_does(database, replace):
    cars = OneList(database)
    cars.load("A11\nB22\nC33")
    data = "plate,until\nA11,\nB22,31.12.2030\nD44,"
    dry = cars.load(data, replace=replace, dry_run=True)
    assert cars.shown() == [("A11",), ("B22",), ("C33",)]
    assert counts(dry) == (1, 1, int(replace), 1)
    assert [entry.plate for entry in dry.samples.added] == ["D44"]
    assert [(c.before.until_text, c.after.until_text) for c in dry.samples.changed] == [
        ("", "2030-12-31")
    ]
    assert [entry.plate for entry in dry.samples.removed] == ["C33"] * replace
    assert cars.load(data, replace=replace) == dry.model_copy(update={"dry_run": False})
    assert counts(cars.load(data, replace=replace)) == (0, 0, 0, 3)


def test_an_entry_that_is_added_during_an_import_is_updated_too(database, monkeypatch):
    cars = OneList(database)

    def interrupted(*args, **options):
        monkeypatch.undo()
        cars.add("A11")
        return plan(*args, **options)

    monkeypatch.setattr(list_import, "plan", interrupted)
    cars.load("plate,until\nA11,2020-01-15")
    assert cars.shown() == [("A11", "2020-01-15")]


def test_searching_and_editing(database):
    cars, other = OneList(database), OneList(database, name="other")
    cars.load("plate,label,until\nB-NO 1234,Údržba (100%),31.12.2020\nKE999XY,Van 12,")
    for search, plates in [("úDRŽ", 1), ("no 12", 1), ("12", 2), ("%", 1), ("(", 1), (".", 0)]:
        assert len(cars.entries(search=search)) == plates, search
    entry = cars.entries()[0]
    assert (entry.until_text, entry.expired) == ("2020-12-31", True)
    edited = list_editing.edit_entry(*cars.args, entry.id, EntryChange(label="Yard"))
    assert edited == cars.entries()[0] == entry.model_copy(update={"label": "Yard"})
    assert not list_editing.edit_entry(*cars.args, entry.id, EntryChange(valid_until=None)).expired
    with pytest.raises(PlatestreamError, match="more than one plate"):
        list_editing.edit_entry(*cars.args, entry.id, EntryChange(plate="A11, B22"))
    with pytest.raises(lists.NotFound):
        list_editing.edit_entry(*other.args, entry.id, EntryChange(label="Stray"))


def test_an_export_is_safe_in_a_spreadsheet_and_imports_to_the_same_list(database):
    cars, copy = OneList(database, "watch"), OneList(database, "watch", "copy")
    plates = ["B-NO 1234", "BNO1234", "007", "1E5", "MAR1", "TOTAL", "京A1*", "ÈK123"]
    labels = ["=1+1", "'=1", "'quoted'", '-2;"x",\r\ny', "@a", "+421", "", "Café"]
    for plate, label in zip(plates, labels, strict=True):
        cars.add(plate, label=label, valid_from="2030-10-27T02:30+01:00", valid_until="31.12.2030")
    cars.add("007", keep_others=True, schedule="Mon 22:00-02:00; Sat")
    data = export_list(*cars.args)
    rows = list(csv.reader(StringIO(data.decode("utf-8-sig"), newline="")))
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert [row[0] for row in rows[3:6]] == ["'007", "'1E5", "'MAR1"] and rows[1][3] == "2030-12-31"
    assert counts(cars.load(data, replace=True)) == (0, 0, 0, 9)
    copy.load(data)
    assert sorted(copy.shown()) == sorted(cars.shown())


@given(
    st.integers(70_000, 4_000_000).map(lambda quarters: quarters * 900_000)
    | st.integers(10**11, 10**13),
    st.sampled_from([ZONE, ZoneInfo("America/Santiago"), ZoneInfo("America/Adak"), None]),
    st.booleans(),
)
def test_a_date_as_it_is_shown_means_the_same_moment(moment, zone, end):
    assert dates.to_stamp(dates.to_text(moment, zone, end=end), zone, end=end) == moment


ROWS = st.lists(
    st.builds(
        lambda plate, schedule: RULES.row(NewEntry(plate=plate, schedule=schedule)),
        st.sampled_from(["BNO1", "BN01", "B-NO 1", "BN-O 1", "A11"]),
        st.sampled_from(["Mon", "Tue", "Wed"]),
    ),
    max_size=6,
)


@given(ROWS, ROWS, st.booleans())
def test_after_an_import_its_plates_have_its_entries_and_no_others(old, new, replace):
    stored = dict(enumerate(old))
    changes = plan("allow", stored, new, replace=replace)
    kept = [row for id, row in (stored | changes.changed).items() if id not in changes.removed]
    named = {row.written for row in new}
    after = [row for row in kept + changes.added if replace or row.written in named]
    assert len(after) == len(set(new)) and set(after) == set(new)


@given(st.datetimes(), st.integers(0, 23), st.integers(0, 23))
def test_a_period_and_its_opposite_share_the_week(moment, start, end):
    inside = schedules.includes(f"{start}:00-{end}:00", moment)
    outside = schedules.includes(f"Sat-Fri {end:02}:00 - {start:02}:00", moment)
    assert inside != outside or (start == end and inside)
