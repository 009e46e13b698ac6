"""The secret that the `vaulted` fixture stores."""

import secrets

VALUE = "sk-" + secrets.token_hex(12)
AUTHORIZED = '-H "Authorization: Bearer $TOKEN"'


def credentials(servers) -> list[str | None]:
    return [request.headers["Authorization"] for request in servers.requests]
