"""Importing a list: always a dry run first, with the file's columns to be named."""

import base64
import re
from hashlib import sha256

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from platestream_serve.access.list_files import Refusal
from platestream_serve.access.list_import import ImportOptions, ImportReport
from platestream_serve.api import listing
from platestream_serve.api.backend import Number
from platestream_serve.api.routes import MAX_UPLOAD_BYTES, needs
from platestream_serve.console.view import CurrentView, Failure, View
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.errors import InputError, explained

router = APIRouter(prefix="/lists", include_in_schema=False)

MAX_FORM_BYTES = MAX_UPLOAD_BYTES * 3 // 2
"""Between the steps the file stays in the page, as Base64, so that no server need keep it."""
_FORMS_WORDS = {
    "a `date_order` of dmy, mdy or ymd": "below what 01/02/03 means",
    "`personalised`": "“Plates may be words”",
    "`header_line`": "“Line of the headings”",
    "`sheet`": "sheet",
    "`encoding`": "encoding",
}


@router.post("/{id}/import")
@needs(Permission.MANAGE, MAX_FORM_BYTES)
def import_step(view: CurrentView, id: Number) -> Response:
    backend, caller = view.backend, view.caller
    own = listing.get_list(backend, caller, id)
    name, data = _file(view)
    options = _options(view)
    page = {"list": own, "name": name, "content": base64.b64encode(data).decode()}
    view.address = f"/lists/{id}"  # what reloading the page leads to
    try:
        report = listing.import_file(backend, caller, id, data, name, options)
        if "confirm" in view.fields and view.text("shown") == _fingerprint(report, options):
            options.dry_run = False
            return view.done(
                _summary(listing.import_file(backend, caller, id, data, name, options))
            )
    except Refusal as refusal:
        problems = [_in_the_forms_words(problem.message) for problem in refusal.problems]
        page |= {"problems": problems, "reading": refusal.reading}
        return view.page("import.html", 422, **page, report=None)
    if "confirm" in view.fields:
        view.failure = Failure(
            "Nothing is imported yet: the outcome has changed. Look at it again."
        )
    outcome = {"report": report, "reading": report.reading, "shown": _fingerprint(report, options)}
    return view.page("import.html", 200, **page, problems=[], **outcome)


def _in_the_forms_words(message: str) -> str:
    for api_words, own in _FORMS_WORDS.items():
        message = message.replace(api_words, own)
    return message


def _file(view: View) -> tuple[str, bytes]:
    upload = view.fields.get("file")
    if isinstance(upload, UploadFile) and upload.filename:
        return upload.filename, upload.file.read()
    if not view.text("content"):
        raise InputError("choose a file")
    with explained("the file"):
        return view.text("name"), base64.b64decode(view.text("content"))


def _options(view: View) -> ImportOptions:
    chosen = {name: view.text(name) for name in view.fields if name.startswith("column-")}
    columns = {name.removeprefix("column-"): meaning for name, meaning in chosen.items() if meaning}
    skipped = re.findall(r"\d+", view.text("skip_lines"))
    return view.parse(ImportOptions, columns=columns, skip_lines=skipped, dry_run=True)


def _fingerprint(report: ImportReport, options: ImportOptions) -> str:
    """What is carried out must be what was shown, though the form or the list may have changed."""
    outcome = report.model_dump_json(exclude={"reading": {"encoding"}})
    return sha256(f"{outcome}{options.replace}{options.date_order}".encode()).hexdigest()


def _summary(report: ImportReport) -> str:
    return (
        f"Imported {counted(report.rows, 'row')}: {report.added:,} added, {report.changed:,} "
        f"changed, {report.removed:,} removed, {report.unchanged:,} unchanged."
    )
