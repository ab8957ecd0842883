"""An HTTP connection that does not wait long for its client.

uvicorn only times the idle gap between two requests, so a client that stops halfway through one,
or never starts, would hold its socket for ever and delay Ctrl-C.
"""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE = 10.0  # seconds for sending a whole request, or for taking a reply


class Connection(H11Protocol):
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        if self._is_servers_turn():
            super().shutdown()
        else:
            self.transport.abort()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(PATIENCE, self._drop_if_stalled)

    def _drop_if_stalled(self) -> None:
        if self._is_servers_turn():
            self._restart_timer()
        else:
            self.transport.abort()

    def _is_servers_turn(self) -> bool:
        has_request = self.conn.their_state in (h11.DONE, h11.MUST_CLOSE)
        owes_reply = self.conn.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY)
        return has_request and owes_reply and not self.flow.write_paused
