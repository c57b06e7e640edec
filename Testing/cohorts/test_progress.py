import io

import pytest

from bapl.progress import Progress, ProgressLine, format_duration


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(stream, times, total, done=0):
    now = [0.0]
    with Progress("Scoring", total, done, stream=stream, clock=lambda: now[0]) as progress:
        for now[0] in times:
            progress.advance()
    return stream.getvalue()


def test_time_left_follows_this_run_and_not_the_one_it_resumes():
    assert shown(io.StringIO(), [60], total=100, done=90).splitlines() == [
        "Scoring: 90/100 (90%)",
        "Scoring: 91/100 (91%), 9 min left",
    ]


def test_quick_steps_are_not_all_printed_but_the_last_is():
    lines = shown(io.StringIO(), [step / 1000 for step in range(1000)], total=1000).splitlines()
    assert len(lines) == 3
    assert ProgressLine.parse(lines[-1]) == ProgressLine("Scoring", 1000, 1000, "took 1 s")


def test_a_terminal_gets_one_line_that_rewrites_itself():
    text = shown(Terminal(), [1, 2], total=2)
    assert (text.count("\r"), text.count("\n"), text[-1]) == (3, 1, "\n")


def test_a_message_is_not_taken_for_progress():
    assert ProgressLine.parse("bapl: There is no file or folder 1/2.") is None


@pytest.mark.parametrize(("seconds", "words"), [(5, "5 s"), (600, "10 min"), (7190, "2 h 0 min")])
def test_durations_are_rounded_for_people(seconds, words):
    assert format_duration(seconds) == words
