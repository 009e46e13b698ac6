"""hold.py HOST PORT [udp]: says hello, waits for a reply, and prints how the wait ended."""

import socket
import sys

family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
with socket.socket(family, socket.SOCK_DGRAM if sys.argv[3:] else socket.SOCK_STREAM) as peer:
    peer.connect((sys.argv[1], int(sys.argv[2])))
    peer.send(b"hello")
    try:
        print(peer.recv(100))
    except ConnectionError:
        print("cut")
