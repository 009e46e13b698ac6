"""Runs rollouts in parallel on a Ray cluster, each in a fork of one snapshot.

The task is to mend a script so that its test passes. A list of edits stands in for the policy.
"""

import ray

from hutch import SandboxConfig
from hutch.cluster import ClusterFactory, ClusterSandbox

EDITS = ["s/-/*/", "s/-/+/", "s/-/%/", "s/- \\$2/+ 3/"]


# The sandbox has the reservation. A task that held a CPU too could leave none for its fork.
@ray.remote(num_cpus=0)
def roll_out(start: ClusterSandbox, number: int, edit: str) -> float:
    with start.fork(f"rollout-{number}", snapshot="start") as sandbox:
        sandbox.run(["sed", "-i", edit, "add.sh"], check=True)
        cases = [("2", "3", "5"), ("4", "4", "8")]
        outputs = [(sandbox.run(["sh", "add.sh", a, b], timeout=60), c) for a, b, c in cases]
        return sum(done.stdout.strip() == wanted for done, wanted in outputs) / len(cases)


def main() -> None:
    config = SandboxConfig("hutch:busybox", cpus=1, mem_limit="128m", remove_on_exit=True)
    with ClusterFactory.open(config) as factory:
        start = factory.create("task", check=True)
        start.write_file("add.sh", "echo $(($1 - $2))\n")
        start.create_snapshot("start")
        rewards = ray.get([roll_out.remote(start, *each) for each in enumerate(EDITS)])
    for edit, reward in zip(EDITS, rewards, strict=True):
        print(f"{reward:.1f} {edit}")


if __name__ == "__main__":
    main()
