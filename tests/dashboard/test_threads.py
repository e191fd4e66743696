import threading
from contextvars import ContextVar

from serfboard.dashboard.frame.threads import lazy
from serfboard.queries.parallel import meanwhile


def test_a_value_that_takes_long_does_not_hold_up_that_of_another_instance():
    both = threading.Barrier(2, timeout=10)

    class ViewQuery:
        @lazy
        def answer(self):
            return both.wait()

    first, second = ViewQuery(), ViewQuery()
    with meanwhile(lambda: first.answer) as other:
        assert {second.answer, other.result()} == {first.answer, second.answer} == {0, 1}


def test_work_in_another_thread_keeps_the_requests_context():
    limit = ContextVar("limit")
    limit.set(30)
    with meanwhile(limit.get) as seen:
        assert seen.result() == 30
