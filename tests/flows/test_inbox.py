import os

from paci.archive import sources
from paci.archive.reading import Found
from paci.flows.inbox import Inbox


def files(name, count):
    return [Found(1, f"{name}{number}", 0, 0) for number in range(count)]


def test_what_a_later_sweep_finds_goes_ahead_of_the_backlog():
    inbox, old, more = Inbox(), files("old", 500), files("more", 100)
    inbox.add_swept(old)
    in_hand = inbox.take_backlog(10)
    inbox.add_swept(old + files("today", 1))
    assert inbox.take_arrivals(200, 0) == files("today", 1)
    inbox.add_swept(old + more)
    assert inbox.take_backlog(1000) == more + old[10:]
    assert (in_hand, len(inbox)) == (old[:10], 601)


def test_a_file_is_never_in_both_lanes_and_a_failed_one_returns():
    inbox, old = Inbox(), files("old", 500)
    inbox.add_swept(old)
    batch = inbox.take_backlog(2)
    inbox.add(batch[:1], 0)
    assert inbox.take_arrivals(200, 0) == []
    inbox.done(batch, failed=True)
    assert inbox.take_arrivals(200, 0) == old[:1]
    assert inbox.take_backlog(1000) == old[2:] + old[1:2]


def test_a_flood_of_events_becomes_a_backlog():
    inbox, flood = Inbox(), files("copied", 500)
    inbox.add(flood, 0)
    newest = inbox.take_arrivals(200, 0)
    assert inbox.take_backlog(1000) + newest[::-1] == flood
    assert len(newest) < 100


def test_a_sweep_lists_todays_files_first(new_clinic):
    clinic = new_clinic()
    paths = [clinic.put(name, b"") for name in "abc"]
    for path in paths[:2]:
        os.utime(path, (0, 0))
    source_id = sources.register(clinic.archive, clinic.archive.settings.source_at(clinic.exports))
    changed = sources.sweep(clinic.archive, source_id, clinic.exports).changed
    assert [found.path[-1] for found in changed] == ["c", "a", "b"]
