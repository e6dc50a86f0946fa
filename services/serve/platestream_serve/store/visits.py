"""Visits: an entry, and the same plate's next pass on its site if that is an exit."""

from itertools import pairwise

from sqlalchemy import Connection, func, select, update

from platestream_serve.store.schema import passes


def pair_around(connection: Connection, site: str | None, text: str, time: int) -> None:
    """Pair afresh where a pass has come or gone, so that their order of arrival does not matter."""
    if site is None:
        return
    seen, id = passes.c.first_seen, passes.c.id
    own = select(id, seen, passes.c.role).where(passes.c.text == text, passes.c.site == site)
    nearby = [
        *connection.execute(own.where(seen < time).order_by(seen.desc(), id.desc()).limit(1)),
        *connection.execute(own.where(seen == time).order_by(id)),
    ]
    later = connection.execute(own.where(seen > time).order_by(seen, id).limit(1)).first()
    for row, following in pairwise([*nearby, later]):
        if row and row.role == "entry":
            leaving = following if following and following.role == "exit" else None
            connection.execute(
                update(passes)
                .where(id == row.id)
                .values(
                    visit="left" if leaving else "exit missed" if following else "present",
                    exit_id=leaving.id if leaving else None,
                    exited=leaving.first_seen if leaving else None,
                )
            )


def occupancy(connection: Connection) -> dict[str, int]:
    present = select(passes.c.site, func.count()).where(passes.c.visit == "present")
    return {site: count for site, count in connection.execute(present.group_by(passes.c.site))}  # noqa: C416
