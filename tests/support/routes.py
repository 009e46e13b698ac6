"""Marks that choose how the sandboxes of a test in tests/network get out.

"nat" is root on a host that forwards. "gateway" is root on one that does not, and "rootless" is a
user, who always has the gateway. A test with no mark runs on the last two.
"""

import pytest

every_route = pytest.mark.parametrize("route", ["nat", "gateway", "rootless"])
root_routes = pytest.mark.parametrize("route", ["nat", "gateway"])
only_nat = pytest.mark.parametrize("route", ["nat"])
only_gateway = pytest.mark.parametrize("route", ["gateway"])
