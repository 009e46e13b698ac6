"""converse.py URL: for each line of input, asks again on one connection, and prints the reply."""

import http.client
import os
import sys
import urllib.parse

url = urllib.parse.urlsplit(sys.argv[1])
kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
connection = kind(url.netloc)
connection.auto_open = 0
connection.connect()
for _ in sys.stdin:
    try:
        connection.request("GET", url.path, headers={"Authorization": os.environ.get("TOKEN", "")})
        print(repr(connection.getresponse().read()), flush=True)
    except (OSError, http.client.HTTPException):
        print("cut", flush=True)
