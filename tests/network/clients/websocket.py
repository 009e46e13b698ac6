"""Prints the server's two greetings, and whether a small and a large message came back whole."""

import asyncio
import os

import websockets


async def main():
    headers = {"Authorization": os.environ["TOKEN"]}
    async with websockets.connect("wss://ws.test/", extra_headers=headers, max_size=None) as peer:
        print(await peer.recv())
        print(await peer.recv())
        for message in ("é" * 100, os.urandom(1 << 20)):
            await peer.send(message)
            print(await peer.recv() == message)
        await (await peer.ping())


asyncio.run(main())
