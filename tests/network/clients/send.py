"""send.py HOST PORT [tls|udp]: sends stdin, half-closes, and prints the reply."""

import socket
import ssl
import sys

address, kind = (sys.argv[1], int(sys.argv[2])), sys.argv[3:]
data = sys.stdin.buffer.read()
if kind == ["udp"]:
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.connect(address)
        peer.send(data)
        sys.stdout.buffer.write(peer.recv(1 << 16))
else:
    peer = socket.create_connection(address)
    if kind == ["tls"]:
        peer = ssl.create_default_context().wrap_socket(peer, server_hostname=address[0])
    peer.sendall(data)
    if not kind:
        peer.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(peer.makefile("rb").read())
