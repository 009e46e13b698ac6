import re

from harness import CHECKOUT


def test_each_test_that_the_manual_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (CHECKOUT / "docs/oci-conformance.md").read_text()))
    sources = "".join(file.read_text() for file in CHECKOUT.glob("tests/oci/*.py"))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE)) == set()
