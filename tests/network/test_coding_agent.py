"""Runs examples/coding_agent, with a package index in the tests' internet."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import iniconfig

from harness import BUILD, CHECKOUT, HUTCH, TIMEOUT, run

EXAMPLE = CHECKOUT / "examples/coding_agent"


def test_the_session_delivers_the_attempt_that_passes(servers, image_store, tmp_path):
    # The wheel holds the real package, which pytest depends on.
    wheel = servers.internet.write("www/simple/iniconfig/iniconfig-1-py3-none-any.whl", "")
    with zipfile.ZipFile(wheel, "w") as archive:
        for source in Path(iniconfig.__file__).parent.glob("*.py"):
            archive.write(source, f"iniconfig/{source.name}")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: iniconfig\nVersion: 1",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
            "RECORD": "",
        }.items():
            archive.writestr(f"iniconfig-1.dist-info/{name}", text)
    config = {
        "base": "test-clients",
        "image_stores": [str(image_store(rootless=False))],
        "allowed_hosts": ["site.test"],
        "environment": {
            "PIP_INDEX_URL": "http://site.test/simple",
            "PIP_TRUSTED_HOST": "site.test",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        },
    }
    (tmp_path / "sandbox.json").write_text(json.dumps(config))

    command = ["env", f"PYTHONPATH={BUILD}/python", sys.executable, "-B", EXAMPLE / "session.py"]
    output = subprocess.check_output(
        [*command, "sandbox.json"], cwd=tmp_path, text=True, timeout=3 * TIMEOUT
    )

    assert servers.requests[-1].path.endswith(wheel.name)
    assert "AssertionError: $4.5\n" in output
    assert re.search(r"^preview on port \d+: .*Cake: \$4\.5<", output, re.MULTILINE)
    assert re.findall("^(passed|failed)$", output, re.MULTILINE) == ["failed", "passed", "failed"]
    assert output.endswith("delivered index.html from menu-2\n")
    page = (tmp_path / "index.html").read_text()
    assert page == "<ul><li>Tea: $3.05</li><li>Cake: $4.50</li></ul>\n"
    assert run(HUTCH, "ps", "-aq") == ""
