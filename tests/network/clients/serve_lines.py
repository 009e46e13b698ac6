"""serve_lines.py ADDRESS serves port 80. Each line is a command."""

import os
import socket
import socketserver
import sys


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for line in self.rfile:
            match line.split():
                case [b"who"]:
                    self.wfile.write(f"{self.client_address[0]}\n".encode())
                case [b"send", size]:
                    self.wfile.write(b"x" * int(size) + b"\n")
                case [b"count", size]:
                    self.wfile.write(b"%d\n" % len(self.rfile.read(int(size))))
                case [b"exit"]:
                    os._exit(0)


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    allow_reuse_address = True


server = Server((sys.argv[1], 80), Handler)
print("ready", flush=True)
server.serve_forever()
