"""Lists and their entries."""

from fastapi import APIRouter, Response

from platestream_serve.access.entries import EntryChange, NewEntry
from platestream_serve.access.lists import NewList
from platestream_serve.api import listing
from platestream_serve.api.backend import Number
from platestream_serve.api.listing import EntrySearch, ListChange
from platestream_serve.api.routes import needs
from platestream_serve.console.view import CurrentView
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted

router = APIRouter(prefix="/lists", include_in_schema=False)


@router.get("")
@needs(Permission.VIEW)
def all_lists(view: CurrentView) -> Response:
    part = view.text("name").casefold()
    every = listing.all_lists(view.backend, view.caller)
    return view.page("lists.html", lists=[each for each in every if part in each.name.casefold()])


@router.post("")
@needs(Permission.MANAGE)
def create(view: CurrentView) -> Response:
    made = listing.create_list(view.backend, view.caller, view.parse(NewList))
    return view.done(f"The list {made.name} is made.", f"/lists/{made.id}")


@router.get("/{id}")
@needs(Permission.VIEW)
def one_list(view: CurrentView, id: Number) -> Response:
    own = listing.get_list(view.backend, view.caller, id)
    wanted = view.parse_search(EntrySearch)
    return view.page(
        "list.html",
        list=own,
        found=listing.list_entries(view.backend, view.caller, id, wanted) if wanted else None,
        editable=view.caller.may(Permission.MANAGE) and view.caller.owns(own.sites),
    )


@router.post("/{id}/sites")
@needs(Permission.MANAGE)
def set_sites(view: CurrentView, id: Number) -> Response:
    change = view.parse(ListChange)
    listing.change_list(view.backend, view.caller, id, change)
    return view.done(f"The list now holds at {', '.join(change.sites) or 'every site'}.")


@router.get("/{id}/delete")
@needs(Permission.MANAGE)
def ask_to_delete(view: CurrentView, id: Number) -> Response:
    own = listing.get_list(view.backend, view.caller, id)
    entries = counted(own.entries, "entry", "entries")
    words = f"It has {entries}, which cannot be brought back. Export the list first to keep a copy."
    return view.ask(f"Delete the list {own.name}?", words, f"Delete {entries}", f"/lists/{id}")


@router.post("/{id}/delete")
@needs(Permission.MANAGE)
def delete(view: CurrentView, id: Number) -> Response:
    name = listing.get_list(view.backend, view.caller, id).name
    listing.delete_list(view.backend, view.caller, id)
    return view.done(f"The list {name} is deleted.", "/lists")


@router.post("/{id}/entries")
@needs(Permission.MANAGE)
def add_entry(view: CurrentView, id: Number) -> Response:
    new = view.parse(NewEntry)
    beside = bool(view.text("keep_others"))
    counts = listing.add_entry(view.backend, view.caller, id, new, keep_others=beside)
    plate = new.plate.strip().upper()
    if counts.changed or counts.removed:
        return view.done(f"{plate} was on the list already. Its permission is replaced.")
    return view.done(f"{plate} is added." if counts.added else f"{plate} is on the list already.")


@router.get("/{id}/entries/{entry}")
@needs(Permission.MANAGE)
def entry_page(view: CurrentView, id: Number, entry: Number) -> Response:
    own = listing.get_list(view.backend, view.caller, id)
    found = listing.get_entry(view.backend, view.caller, id, entry)
    return view.page("entry.html", list=own, entry=found, back=view.return_address(f"/lists/{id}"))


@router.post("/{id}/entries/{entry}")
@needs(Permission.MANAGE)
def edit_entry(view: CurrentView, id: Number, entry: Number) -> Response:
    change = EntryChange(**{name: view.text(name) for name in EntryChange.model_fields})
    edited = listing.edit_entry(view.backend, view.caller, id, entry, change)
    return view.done(f"{edited.printed or edited.plate} is saved.")


@router.get("/{id}/entries/{entry}/delete")
@needs(Permission.MANAGE)
def ask_to_remove(view: CurrentView, id: Number, entry: Number) -> Response:
    own = listing.get_list(view.backend, view.caller, id)
    found = listing.get_entry(view.backend, view.caller, id, entry)
    question = f"Remove {found.printed or found.plate} from {own.name}?"
    return view.ask(question, found.label, "Remove", f"/lists/{id}")


@router.post("/{id}/entries/{entry}/delete")
@needs(Permission.MANAGE)
def remove_entry(view: CurrentView, id: Number, entry: Number) -> Response:
    found = listing.get_entry(view.backend, view.caller, id, entry)
    listing.delete_entry(view.backend, view.caller, id, entry)
    return view.done(f"{found.printed or found.plate} is removed.")
