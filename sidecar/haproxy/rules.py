"""What is left of the service's advice. A low limit does harm, so each cut needs a reason."""

import math

from sidecar.client import Advice
from sidecar.haproxy.sensor import Server

# With this share of a backend's requests in time, there is nothing to gain by a trial.
ALL_IS_WELL = 0.98
COLLAPSED = 0.1  # of its requests in time: no small step would show a difference
REACHED = 0.9  # of the limit, in flight
SLOWED = 2.0  # times its usual time to answer
NEGLIGIBLE = 0.25  # of the deadline: such answers are nearly all in time
DEEPEST_CUT = 0.5  # in one period
RETRY_AFTER = 60  # periods of collapse, once a lower limit has not helped


class Rules:
    """For one server."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        # Its quickest answers, since a cut last proved needless. Until then, late is slow.
        self._usual = deadline / SLOWED
        self._before_collapse: int | None = None
        self._periods_collapsed = 0

    def permit(self, server: Server, advice: Advice) -> tuple[int, str | None]:
        """Called once for each period that was measured."""
        if server.obstacle:
            return server.limit, f"this backend is not tuned: {server.obstacle}"
        limit, rule = self._unbounded(server, advice)
        return min(max(round(limit), server.lowest), server.highest), rule

    def _unbounded(self, server: Server, advice: Advice) -> tuple[float, str | None]:
        now, wanted = server.limit, advice.knobs["maxconn"]
        if advice.paused:
            return wanted, None
        if server.load:
            self._usual = min(self._usual, server.answer_time)
            if (server.in_time or 0) < COLLAPSED and server.answer_time >= self._deadline:
                return self._rescue(server)
        self._before_collapse, self._periods_collapsed = None, 0

        if wanted == now:
            return now, None
        if server.backend_in_time >= ALL_IS_WELL:
            return now, "nearly every request is in time, so the limit stays"
        share = min(max(wanted / now, DEEPEST_CUT), 1 / DEEPEST_CUT)
        if server.in_flight >= REACHED * now:
            return share * now, None
        if share > 1:
            self._usual = server.answer_time
            return max(server.own, now), "the limit is not reached, so it goes back to your own"
        if not self._is_slowed(server):
            return now, "the limit is not reached and the server is no slower, so it stays"
        return share * server.in_flight, f"a cut starts from the {server.in_flight:.0f} in flight"

    def _rescue(self, server: Server) -> tuple[float, str]:
        self._periods_collapsed += 1
        if self._periods_collapsed % RETRY_AFTER == 0:
            self._usual = self._deadline / SLOWED
        if not self._is_slowed(server):
            return server.limit, "the server is slow at any limit, so it stays"
        self._before_collapse = self._before_collapse or server.limit
        if server.limit > server.lowest:
            halved = DEEPEST_CUT * min(server.limit, server.in_flight)
            return halved, "the server has collapsed, so what is in flight is halved"
        self._usual, limit, self._before_collapse = math.inf, self._before_collapse, None
        return limit, "no lower limit helped, so it goes back to what it was"

    def _is_slowed(self, server: Server) -> bool:
        # Twice a few milliseconds is no sign of overload.
        return server.answer_time > max(SLOWED * self._usual, NEGLIGIBLE * self._deadline)
