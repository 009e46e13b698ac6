import subprocess

from harness import HUTCH, TIMEOUT, run


def test_port_waits_for_a_listener():
    run(
        HUTCH, "run", "-d", "--name=box", "--network=none", "-p0:80", "hutch:busybox", "sleep", "1d"
    )
    for words, reason in {
        "50ms box 80": "listens on port 80 after 50 ms",
        "1h box": "needs a TCP port",
        "1h box 80/udp": "needs a TCP port",
        "1h box 81": "does not publish",
        "soon box 80": "--wait",
    }.items():
        command = [HUTCH, "port", "--wait", *words.split()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode != 0
        assert reason in done.stderr

    run(HUTCH, "exec", "-d", "box", "httpd", "-f")
    assert run(HUTCH, "port", "--wait", "2m", "box", "80") == run(HUTCH, "port", "box", "80")
