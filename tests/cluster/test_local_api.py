"""The tests of the local API, against sandboxes on another node.

The command `hutch` in them sees that node's store. docs/cluster.md says why some cannot apply.
"""

import importlib.util
import inspect
from pathlib import Path
from types import SimpleNamespace

import pytest

import hutch.aio
from hutch._mirror import mirror
from hutch.cluster import ClusterFactory

TESTS = Path(__file__).parents[1]
QUICK = ["python/asyncio", "python/exec", "python/files", "toolkit/run"]
FULL = [
    *(f"python/{name}" for name in ("factory", "lifecycle", "sessions")),
    *(f"toolkit/{name}" for name in ("file_calls", "jobs", "kernel", "late_ports", "shell")),
    *(f"toolkit/{name}" for name in ("skills", "sleep", "watch")),
]

CANNOT_APPLY = {
    "a pid is the node's": [
        "test_pid_is_the_commands",
        "test_only_the_latest_ended_jobs_are_kept",
        "test_its_memory_is_reclaimed",
        "test_a_supervisor_that_is_short_of_descriptors_still_closes_things",
        "test_a_killed_client_leaves_no_watcher",
        "test_the_command_line_publishes_a_port_that_outlives_it",
    ],
    "Ray cannot be used after a fork": ["test_a_forked_child_leaves_the_status_for_its_parent"],
    "streams end with the program": ["test_files_outlast_the_program"],
    "descriptors are closed a moment later": ["test_ended_commands_hold_no_descriptors"],
    "UDP needs an address": [
        "test_ports_lists_what_is_published",
        "test_udp_is_published_apart_from_tcp",
        "test_ports_that_were_published_late_wake_it",
        "test_a_connection_or_a_datagram_wakes_a_sandbox_that_sleeps",
    ],
    "a local port is the node's": ["test_a_local_port_opens_in_a_sandbox_that_had_no_network"],
    "`open` leaves most checks to the node": ["test_an_unknown_action_is_refused"],
    "root is refused": ["test_open_gives_independent_factories", "test_list_is_empty_on_failure"],
    "only the cluster's sandboxes are found": [
        "test_get_finds_a_sandbox_whatever_its_settings",
        "test_a_sandbox_outlives_its_process",
    ],
    "they test the local classes, or a program that uses those": [
        "test_positional_parameters",
        "test_get_instance",
        "test_only_a_factory_makes_sandboxes",
        "test_remove_on_exit",
        "test_reasons_reach_stderr_without_environment_values",
        "test_each_call_of_the_library_has_one_in_python",
        "test_ctrl_c_ends_a_wait",
        "test_the_debug_variable_logs_the_librarys_stages",
        "test_doctor_and_reset",
        "test_the_examples_of_the_manual",
    ],
}


class OnTheFirstWorker(ClusterFactory):
    @classmethod
    def open(cls, config):
        return super().open(config, label_selector={"name": "one"})


@pytest.fixture
def factory(config) -> ClusterFactory:
    return OnTheFirstWorker.open(config)


@pytest.fixture(autouse=True)
def _no_earlier_events(store: Path) -> None:
    for journal in store.glob("events*"):
        journal.unlink()


def collect(suite: str) -> type:
    """A class that has a module's tests and fixtures, with our factory in place of the local."""
    directory, _, name = suite.partition("/")
    path = TESTS / directory / f"test_{name}.py"
    spec = importlib.util.spec_from_file_location(f"{directory}_{name}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.SandboxFactory = OnTheFirstWorker
    aio = SimpleNamespace(**{**vars(hutch.aio), "SandboxFactory": mirror(OnTheFirstWorker)})
    module.hutch = SimpleNamespace(
        **{**vars(hutch), "SandboxFactory": OnTheFirstWorker, "aio": aio}
    )
    marks = getattr(module, "pytestmark", [])
    members = {"pytestmark": marks if isinstance(marks, list) else [marks]}
    if suite in FULL:
        members["pytestmark"].append(pytest.mark.full)
    for key, member in vars(module).items():
        if key.startswith("test_") and not any(key in names for names in CANNOT_APPLY.values()):
            members[key] = staticmethod(member)
        elif hasattr(member, "_fixture_function_marker") and key not in globals():
            members[key] = as_method(member)
    return type(suite, (), members)


def as_method(fixture):
    function = fixture.__wrapped__
    if inspect.isgeneratorfunction(function):

        def method(self, **fixtures):
            yield from function(**fixtures)
    else:

        def method(self, **fixtures):
            return function(**fixtures)

    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    method.__signature__ = inspect.Signature(
        [first, *inspect.signature(function).parameters.values()]
    )
    method.__name__ = function.__name__
    return fixture._fixture_function_marker(method)


globals().update({f"Test_{suite.replace('/', '_')}": collect(suite) for suite in QUICK + FULL})
