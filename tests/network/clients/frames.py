"""frames.py send|watch: Ethernet frames on eth0, from a sender's own addresses and from others'."""

import socket
import struct
import sys

BROADCAST = b"\xff" * 6
IPV4, ARP, VLAN = b"\x08\x00", b"\x08\x06", b"\x81\x00\x00\x00"


def hardware(address):
    return b"\x02\x42" + socket.inet_aton(address)


def packet(source, target):
    header = struct.pack("!BBHIBBH", 0x45, 0, 20, 0, 64, 253, 0)
    return IPV4 + header + socket.inet_aton(source) + socket.inet_aton(target)


def announcement(sender_hardware, sender, target):
    addresses = sender_hardware + socket.inet_aton(sender) + bytes(6) + socket.inet_aton(target)
    return ARP + struct.pack("!HHBBH", 1, 0x800, 6, 4, 2) + addresses


def send(link, own, other, watcher):
    mine = hardware(watcher) + hardware(own)
    frames = {
        "own-ip": mine + packet(own, watcher),
        "own-arp": mine + announcement(hardware(own), own, watcher),
        "other-ip": mine + packet(other, watcher),
        "other-ip-in-vlan": mine + VLAN + packet(other, watcher),
        "other-ip-in-two-vlans": mine + VLAN * 2 + packet(other, watcher),
        "other-hardware": hardware(watcher) + hardware(other) + packet(own, watcher),
        "arp-for-other-ip": mine + announcement(hardware(own), other, watcher),
        "arp-for-other-hardware": mine + announcement(hardware(other), own, watcher),
        "to-be-forwarded": mine + packet(own, "203.0.113.10"),
        "for-another-member": hardware(other) + hardware(own) + packet(own, other),
        "for-nobody": hardware("10.9.0.200") + hardware(own) + packet(own, other),
        "last": BROADCAST + hardware(own) + packet(own, watcher),
    }
    for name, frame in frames.items():
        link.send(frame + b"name=" + name.encode())


def watch(link):
    print("ready", flush=True)
    name = b""
    while name != b"last":
        if name := link.recv(2000).partition(b"name=")[2]:
            print(name.decode())


with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) as eth0:
    eth0.bind(("eth0", 3))
    eth0.settimeout(60)
    {"send": send, "watch": watch}[sys.argv[1]](eth0, *sys.argv[2:])
