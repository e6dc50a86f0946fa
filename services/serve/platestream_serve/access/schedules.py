"""Weekly schedules, such as `Mon-Fri 08:00-18:00; Sat, Sun 22:00-02:00`."""

import re
from datetime import datetime
from functools import lru_cache

from platestream_serve.access.dates import in_24_hours

DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
DAY, WEEK = 24 * 60, 7 * 24 * 60
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_HOURS = re.compile(rf"(?<![\d:]){_CLOCK} ?- ?{_CLOCK}$")
_HOW = "a schedule looks like: Mon-Fri 08:00-18:00; Sat 22:00-02:00"


@lru_cache(maxsize=1024)
def checked(typed: str) -> str:
    """As it is stored: on the 24-hour clock, and without seconds."""
    rules = []
    for rule in typed.strip().split(";"):
        if len(re.findall(r"[\d ][ap]\.?m\b", rule, re.IGNORECASE)) == 1:
            raise ValueError("give AM or PM for both ends of a period, or for neither")
        rule = re.sub(r"(\d:\d\d):00\b", r"\1", in_24_hours(rule))
        rules.append(re.sub(r"\s+to\s+", "-", rule, flags=re.IGNORECASE))
    schedule = ";".join(rules)
    if schedule and not periods(schedule):
        raise ValueError(_HOW)
    return schedule


def of_days_and_hours(days: str, hours: str) -> str:
    """Each of the hours on each of the days, where a file has a column for either."""
    if re.search(r"\d", days):
        raise ValueError("days look like: Mon-Fri, or Sat, Sun")
    spans = [span.strip() for span in re.split(r"[;,]", hours)]
    if hours and not all(span[:1].isdigit() for span in spans):
        raise ValueError("hours look like: 08:00-12:00, 13:00-18:00")
    return "; ".join(f"{days.replace(';', ',')} {span}".strip() for span in spans)


@lru_cache(maxsize=1024)
def periods(schedule: str) -> list[tuple[int, int]]:
    """Each period's first minute of the week, and its length."""
    found = []
    for rule in " ".join(schedule.lower().replace("\N{EN DASH}", "-").split()).split(";"):
        if not (rule := rule.strip()):
            continue
        start, end = 0, DAY
        if hours := _HOURS.search(rule):
            start, end = (60 * int(hours[n]) + int(hours[n + 1]) for n in (1, 3))
            rule = rule[: hours.start()].strip()
        length = end - start if end > start else end + DAY - start
        found += [(day * DAY + start, length) for day in _days(rule)]
    return found


def includes(schedule: str, local: datetime) -> bool:
    """An empty schedule is always."""
    minute = local.weekday() * DAY + local.hour * 60 + local.minute
    return not schedule or any((minute - start) % WEEK < span for start, span in periods(schedule))


def _days(names: str) -> list[int]:
    days = []
    for span in (names or "mon-sun").split(","):
        first, dash, last = span.partition("-")
        start = _day(first)
        end = _day(last if dash else first)
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days


def _day(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name.strip()) > 1 and day.startswith(name.strip()):
            return number
    raise ValueError(_HOW)
