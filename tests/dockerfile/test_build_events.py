"""What a build tells a program's callbacks, and how those can end it."""

import signal
import threading

import pytest

import hutch as library
from building import store_entries
from hutch_cli import hutch

pytestmark = pytest.mark.rootless


def test_events_come_on_the_calling_thread_and_make_the_log(project):
    events, lines, threads = [], [], set()

    def note(event):
        threads.add(threading.get_ident())
        events.append(event)

    def build():
        events.clear()
        lines.clear()
        library.build_dockerfile(
            project.path,
            "app",
            dockerfile_text="FROM base\nENV A=1\nRUN echo out; sleep 0.05",
            build_args={"UNUSED": "1"},
            on_event=note,
            on_output=lines.append,
        )
        return [(event.kind, event.step, event.steps, event.cached) for event in events[1:]]

    start = [("started", 1, 2, False), ("finished", 1, 2, True), ("started", 2, 2, False)]
    assert build() == [*start, ("output", 2, 2, False), ("finished", 2, 2, False)]
    assert threads == {threading.get_ident()}
    assert events[0].kind == "warning"
    assert "UNUSED" in events[0].text
    assert lines[0] == f"hutch: warning: {events[0].text}"
    assert lines[3:5] == ["#2 [2/2] RUN echo out; sleep 0.05", "#2   out"]
    assert float(lines[5].removeprefix("#2 DONE ").removesuffix("s")) >= 0.05
    assert build() == [*start, ("finished", 2, 2, True)]
    journal = hutch("events", "--until=0s", "--filter=event=tag", "-f", "type=image")
    assert journal.count("name=app:latest") == 2


def test_an_environment_has_the_same_events(project):
    config = library.SandboxConfig("base", setup_script="echo out")
    for expected in ([("output", False), ("finished", False)], [("finished", True)]):
        events = []
        library.build_image(config, on_event=events.append)
        assert [(event.kind, event.cached) for event in events] == [("started", False), *expected]
        assert events[0].instruction == "setup_script"


def test_an_exception_in_a_callback_ends_the_build(project):
    def refuse(event):
        if event.kind == "output":
            raise KeyError(event.text)

    with pytest.raises(KeyError):
        library.build_dockerfile(
            project.path, dockerfile_text="FROM base\nRUN yes", on_event=refuse
        )
    assert store_entries("sandboxes") == store_entries("images/scratch") == []


def test_ctrl_c_reaches_a_program_whose_build_is_silent(project, request):
    # A shell starts its background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(event):
        if event.kind == "output":
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()

    text = "FROM base\nRUN echo begun; sleep 1d"
    with pytest.raises(KeyboardInterrupt):
        library.build_dockerfile(project.path, dockerfile_text=text, on_event=interrupt)
    assert store_entries("sandboxes") == []
