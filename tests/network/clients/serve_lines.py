"""serve_lines.py ADDRESS [COUNT] serves the ports from 80 on. Each line is a command."""

import os
import socket
import socketserver
import sys
import threading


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


count = int(sys.argv[2]) if len(sys.argv) > 2 else 1
for port in reversed(range(80, 80 + count)):
    threading.Thread(target=Server((sys.argv[1], port), Handler).serve_forever).start()
print("ready", flush=True)
threading.Event().wait()
