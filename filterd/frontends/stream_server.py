"""What the milter and spamd share: a listener whose clients are admitted, timed and drained."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from filterd.config import Config, Listener
from filterd.frontends.daemon import Daemon
from filterd.runtime.admission import Admission, check_listener, listen, peer_of

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 17


class ProtocolError(Exception):
    """The client sent something that cannot be understood. The text never quotes it."""


class Client:
    """One connection. Each wait raises TimeoutError once the client has been silent too long."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, admission: Admission
    ) -> None:
        self._reader, self._writer, self._admission = reader, writer, admission
        self.peer = peer_of(writer.transport)
        self.is_working = False  # whether a shutdown waits for it
        # Nothing stays queued after a send, so closing neither waits nor cuts a reply short.
        writer.transport.set_write_buffer_limits(0)

    def __str__(self) -> str:
        return self.peer or "local"

    @property
    def idle_seconds(self) -> float:
        return self._admission.limits.idle_seconds

    async def receive(self, seconds: float | None = None) -> bytes:
        """What has arrived, which is empty once the client has finished sending."""
        async with asyncio.timeout(seconds or self.idle_seconds):
            return await self._reader.read(CHUNK_BYTES)

    async def send(self, data: bytes | memoryview) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        async with asyncio.timeout(self.idle_seconds):
            await self._writer.drain()

    async def discard_input(self, seconds: float) -> None:
        """Closing with input unread resets the connection, which can destroy the last reply."""
        with suppress(OSError):
            if not self._writer.is_closing():
                self._writer.write_eof()
            async with asyncio.timeout(min(seconds, self.idle_seconds)):
                while await self._reader.read(CHUNK_BYTES):
                    pass

    def close(self) -> None:
        self._writer.transport.abort()


class StreamServer(ABC):
    """A `Service` that holds one conversation with each client."""

    name: str  # also its section of the config
    busy_reply = b""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.is_stopping = False
        self._clients: dict[Client, asyncio.Task[None]] = {}
        check_listener(self.name, self._listener(daemon.config))

    @abstractmethod
    async def converse(self, client: Client) -> None: ...

    async def start(self) -> None:
        self._server = await listen(
            self.name,
            self._listener(self.daemon.config).listen,
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._admit),
        )

    def prepare(self, config: Config) -> Callable[[], None]:
        check_listener(self.name, self._listener(config))
        return lambda: None  # settings are read afresh for each message

    async def trouble(self) -> str | None:
        return None if self._server.is_serving() else f"{self.name} is not listening"

    async def stop(self) -> None:
        self.is_stopping = True
        self._server.close()
        for client in self._clients:
            if not client.is_working:
                client.close()
        await asyncio.gather(*self._clients.values())

    def _listener(self, config: Config) -> Listener:
        listener: Listener = getattr(config, self.name)
        return listener

    def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        admission = self.daemon.admission
        client = Client(reader, writer, admission)
        refusal = admission.enter(client.peer, self._listener(self.daemon.config))
        if not refusal:
            self._clients[client] = asyncio.create_task(self._serve(client))
            return
        if refusal == "busy":
            log.warning("%s refused %s: limits.connections is reached", self.name, client)
            writer.write(self.busy_reply)
        else:
            log.warning("%s refused %s: not in %s.client_networks", self.name, client, self.name)
        writer.close()

    async def _serve(self, client: Client) -> None:
        try:
            await self.converse(client)
        except ProtocolError as error:
            log.warning("%s dropped %s: %s", self.name, client, error)
        except TimeoutError:
            log.warning("%s dropped %s: too slow for limits.idle_seconds", self.name, client)
        except OSError as error:
            log.warning("%s lost %s: %s", self.name, client, error.strerror or "it hung up")
        except Exception as error:  # its text might quote the message
            log.error("%s failed on %s: %s", self.name, client, type(error).__name__)
        finally:
            client.close()
            self.daemon.admission.leave()
            del self._clients[client]
