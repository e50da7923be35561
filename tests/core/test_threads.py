from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from pipeline.core.threads import lazy


def test_two_objects_compute_a_lazy_value_at_the_same_time_and_only_once():
    both = Barrier(2, timeout=20)

    class Meeting:
        @lazy
        def place(self):
            return both.wait()

    meetings = Meeting(), Meeting()
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda meeting: meeting.place, meetings))
    assert sorted(places) == [0, 1]
    assert [meeting.place for meeting in meetings] == places
