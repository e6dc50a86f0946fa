"""When a recording began. Makers disagree on which moment a file's `creation_time` is."""

import re
from collections.abc import Mapping
from datetime import datetime

APPLE_DATE = "com.apple.quicktime.creationdate"
"""It survives an export or AirDrop, each of which renews `creation_time`."""
ANDROID_TAGS = "com.android."
"""Android writes the file's header, with the time in it, when the recording stops."""
ZONE_STEP_SECONDS = 15 * 60
"""Every time zone is a whole number of these from UTC."""
NAME_SLACK_SECONDS = 3
"""A camera names its file a moment before the first frame, and drops fractions of a second."""
_TIME_IN_NAME = re.compile(
    r"""
    20\d\d [-_.]? [01]\d [-_.]? [0-3]\d    # 20260517 or 2026-05-17
    \D{0,4} [0-2]\d [-_.:]? (?P<minutes>[0-5]\d) [-_.:]? (?P<seconds>[0-5]\d)
    """,
    re.VERBOSE,
)


def start_time(metadata: Mapping[str, str], name: str, modified: float, seconds: float) -> float:
    """As a Unix time, for a file of that name, modification time and length."""
    tags = {tag.lower(): value for tag, value in metadata.items()}
    if (recorded := _moment(tags.get(APPLE_DATE))) is not None:
        return recorded
    created = _moment(tags.get("creation_time"))
    if created is None:
        return modified - seconds
    named_as_start = _is_named_for(created, name)
    named_as_end = _is_named_for(created - seconds, name)
    if named_as_start != named_as_end:
        is_the_end = named_as_end
    else:
        is_the_end = any(tag.startswith(ANDROID_TAGS) for tag in tags)
    return created - seconds if is_the_end else created


def _moment(text: str | None) -> float | None:
    first, _, _ = (text or "").partition(";")  # FFmpeg joins the values of a tag that comes twice
    try:
        return datetime.fromisoformat(first).timestamp()
    except ValueError:
        return None


def _is_named_for(moment: float, name: str) -> bool:
    """Whether a name such as VID_20260517_080003.mp4 gives this moment, in some time zone."""
    found = _TIME_IN_NAME.search(name)
    if not found:
        return False
    past_the_hour = 60 * int(found["minutes"]) + int(found["seconds"])
    apart = (moment - past_the_hour) % ZONE_STEP_SECONDS
    return min(apart, ZONE_STEP_SECONDS - apart) <= NAME_SLACK_SECONDS
