"""Each field of SandboxConfig, by its effect."""

import dataclasses
import socket
from pathlib import Path

import pytest

import hutch
from harness import MEMORY_LIMIT, TIMEOUT, output_of
from hutch import Sandbox, SandboxConfig, SandboxFactory

# Whether the host has cgroup v2 alone or beside v1, a sandbox sees its limit here.
CPU_LIMIT = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us \
    /sys/fs/cgroup/cpu/cpu.cfs_period_us 2>&-; :"


def test_the_first_fields_keep_their_order_and_defaults() -> None:
    assert list(dataclasses.asdict(SandboxConfig()).items())[:11] == [
        ("image_name", "ubuntu"),
        ("image_tag", "latest"),
        ("working_dir", "/opt"),
        ("default_command", "tail -f /dev/null"),
        ("mem_limit", None),
        ("cpu_period", None),
        ("cpu_quota", None),
        ("network_disabled", True),
        ("vnc_port", 5900),
        ("privileged", False),
        ("environment", None),
    ]


def test_fields_and_defaults_are_those_of_cpp(tmp_path: Path) -> None:
    (tmp_path / "empty.json").write_text("{}")
    assert hutch._native.load_config(bytes(tmp_path / "empty.json")).keys() == {
        field.name for field in dataclasses.fields(SandboxConfig)
    }
    assert hutch.load_config(tmp_path / "empty.json") == SandboxConfig()


def test_load_config(tmp_path: Path) -> None:
    file = tmp_path / "config.yaml"
    file.write_text("mem_limit: 1g\nenvironment: {A: b}\nports: ['0:80']\n")
    expected = SandboxConfig(mem_limit="1g", environment={"A": "b"}, ports=["0:80"])
    assert hutch.load_config(file) == expected
    file.write_text("mem_limt: 1g\n")
    with pytest.raises(ValueError, match="mem_limit"):
        hutch.load_config(file)


def test_a_missing_image_is_fetched() -> None:
    sandbox = SandboxFactory.open(SandboxConfig(image_name="hutch", image_tag="busybox")).run("a")
    assert "BusyBox" in output_of(sandbox, "busybox")


def test_working_dir_is_created(factory: SandboxFactory, box: Sandbox) -> None:
    assert output_of(box, "pwd") == "/opt\n"
    assert output_of(factory.run("a", working_dir="/new/deep"), "pwd") == "/new/deep\n"


def test_default_command_is_split_as_by_a_shell(factory: SandboxFactory) -> None:
    sandbox = factory.run("a", default_command="""sh -c 'echo "$0" >said; nc -lp 1' 'a  $b'""")
    assert sandbox.wait_for_port(1, TIMEOUT)
    assert sandbox.read_file("/opt/said") == b"a  $b\n"


@pytest.mark.parametrize(
    ("limit", "size"),
    [("512m", 512 << 20), ("2G", 2 << 30), ("1.5GiB", 3 << 29), (64 << 20, 64 << 20)],
)
def test_mem_limit(factory: SandboxFactory, limit: str | int, size: int) -> None:
    assert output_of(factory.run("a", mem_limit=limit), MEMORY_LIMIT) == f"{size}\n"


def test_a_command_over_the_memory_limit_dies(factory: SandboxFactory) -> None:
    sandbox = factory.run("a", mem_limit="32m")
    assert output_of(sandbox, MEMORY_LIMIT) == f"{32 << 20}\n"
    process = sandbox.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"])
    assert process.wait() == 137
    assert process.out_of_memory


def test_cpu_period_and_quota(factory: SandboxFactory) -> None:
    sandbox = factory.run("a", cpu_period=50_000, cpu_quota=20_000)
    assert output_of(sandbox, CPU_LIMIT).split() == ["20000", "50000"]


def test_network_disabled(factory: SandboxFactory, box: Sandbox) -> None:
    assert output_of(box, "ls /sys/class/net") == "lo\n"
    assert output_of(factory.run("a", network_disabled=False), "ls /sys/class/net") == "eth0\nlo\n"


def test_host_port_leads_to_vnc_port(factory: SandboxFactory) -> None:
    sandbox = factory.run("a", 15900, vnc_port=81, default_command="nc -ll -p 81 -e echo hi")
    assert sandbox.wait_for_port(81, TIMEOUT)
    assert sandbox.host_port == sandbox.port(81) == 15900
    with socket.create_connection(("127.0.0.1", 15900), TIMEOUT) as connection:
        assert connection.recv(3) == b"hi\n"


def test_privileged(factory: SandboxFactory, box: Sandbox) -> None:
    seccomp_mode = "awk '/^Seccomp:/ {print $2}' /proc/self/status"
    assert output_of(box, seccomp_mode) == "2\n"
    assert output_of(factory.run("a", privileged=True), seccomp_mode) == "0\n"


def test_environment_adds_to_the_images(factory: SandboxFactory) -> None:
    sandbox = factory.run("a", environment={"TEXT": "é $x\n'", "PORT": 80})
    assert output_of(sandbox, 'echo "$TEXT" $PORT ${PATH:+set}') == "é $x\n' 80 set\n"


def test_further_fields(factory: SandboxFactory, tmp_path: Path) -> None:
    tmp_path.chmod(0o755)
    (tmp_path / "note").write_text("shared\n")
    sandbox = factory.run("a", user="7", hostname="den", mounts=[f"{tmp_path}:/in:ro"])
    assert output_of(sandbox, "id -u; hostname; cat /in/note") == "7\nden\nshared\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("network_disabled", None),
        ("privileged", "no"),
        ("cap_drop", "ALL"),
        ("cpu_quota", 1 << 70),
        ("mem_limit", 1.5),
    ],
)
def test_a_field_of_the_wrong_type_is_refused(
    config: SandboxConfig, name: str, value: object
) -> None:
    with pytest.raises(TypeError, match=name):
        SandboxFactory.open(dataclasses.replace(config, **{name: value}))
