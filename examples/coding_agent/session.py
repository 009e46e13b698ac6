"""A coding agent's session, from the install to the delivery.

    python3 session.py [CONFIG]

It writes index.html to the current directory.
"""

import sys
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import model

from hutch import Sandbox, SandboxFactory, SessionStore, load_config

HERE = Path(__file__).parent


def shell(sandbox: Sandbox, command: str) -> str:
    done = sandbox.shell().run(command, timeout=120)
    return f"exit status {done.returncode}\n{done.stdout}{done.stderr}"


def edit(sandbox: Sandbox, path: str, old: str, new: str) -> str:
    sandbox.write_file(path, sandbox.read_file(path).replace(old.encode(), new.encode()))
    return f"edited {path}"


TOOLS: dict[str, Callable[..., str]] = {"shell": shell, "edit": edit}


def work(sandbox: Sandbox, prompt: str) -> None:
    """A real model would be shown each result, and be asked again until it calls no tool."""
    print(f"> {prompt}")
    for tool, arguments in model.ask(prompt):
        print(TOOLS[tool](sandbox, **arguments).strip())


def preview(sandbox: Sandbox) -> None:
    """The server is a job, so it outlives this call. Its port needs no network."""
    sandbox.spawn("python3 -m http.server --directory project 8000", name="preview")
    if not sandbox.wait_for_port(8000, timeout=60):
        sys.exit(sandbox.job("preview").logs().decode())
    port = sandbox.publish(8000)
    browser = HTTPConnection("127.0.0.1", port)
    browser.request("GET", "/")
    print(f"preview on port {port}: {browser.getresponse().read().decode().strip()}")


def attempt(sandbox: Sandbox, number: int) -> Sandbox | None:
    """Returns a fork in which the test passes. It has the installed files, and no network."""
    fork = sandbox.fork(f"{sandbox.session_id}-{number}")
    work(fork, f"Fix the test, attempt {number}.")
    passed = fork.run("cd project && python3 check.py", timeout=60).returncode == 0
    print("passed" if passed else "failed")
    return fork if passed else None


def main() -> None:
    config = load_config(sys.argv[1] if len(sys.argv) > 1 else HERE / "sandbox.yaml")
    with SandboxFactory.open(config) as factory:
        sandbox = factory.run("menu", check=True, remove_on_exit=True)
        sandbox.upload_file(HERE / "project", ".")
        work(sandbox, "Install what the project needs.")
        sandbox.change_network(mode="none")
        work(sandbox, "Show the prices in dollars.")
        preview(sandbox)

        winners = list(filter(None, (attempt(sandbox, number) for number in (1, 2, 3))))
        if not winners:
            sys.exit("no attempt passed")
        artifact = winners[0].save_artifact("project/index.html")

    # The sandboxes are gone by now, and the artifact is not.
    SessionStore(config.root).get_artifact(artifact.session_id, artifact.name, ".")
    print(f"delivered {artifact.name} from {artifact.session_id}")


if __name__ == "__main__":
    main()
