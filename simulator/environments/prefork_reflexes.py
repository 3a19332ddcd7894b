"""The sidecar's own reflexes, looking at the simulated prefork server."""

from reflexes.guard import ON_ABOVE, Guard, is_held_by_idlers
from reflexes.shedding import LOOK_SECONDS, Abandoned, Pressure, Shedder
from simulator.environments.prefork import PATIENCE, Prefork


class PreforkReflexes:
    """The sidecar's guard and shedding, applied to the simulated server."""

    def __init__(self, server: Prefork) -> None:
        self._server, self._guard, self.shedder = server, Guard(), Shedder(cores=1)

    def watch(self, seconds: float) -> float:
        """Run the server for this long. Gives the share of the time for which the guard was on."""
        server, start = self._server, self._server.now
        looks, guarded = round(seconds / LOOK_SECONDS), 0
        for look in range(1, looks + 1):
            server.run_until(start + seconds * look / looks)
            guarded += server.keep_alive_is_off
            self._look()
        return guarded / looks

    def _look(self) -> None:
        server, in_service = self._server, self._server.in_service
        idle = server.busy - sum(each.generation == server.generation for each in in_service)
        self._guard.look(server.busy, idle, len(server.queue), server.max_clients)

        is_full = server.busy >= ON_ABOVE * server.max_clients
        is_full &= not is_held_by_idlers(server.busy, idle)
        ages = [server.now - each.asked_at for each in (*in_service, *server.queue)]
        pressure = Pressure(
            queue=max(len(in_service) - 1, 0) + len(server.queue) * is_full,
            abandoned=[Abandoned(age, PATIENCE) for age in ages if age > PATIENCE],
            silences=[age for age in ages if age <= PATIENCE],
            answer_times=list(server.answer_times),
            ages_in_service=[server.now - each.started_at for each in in_service],
            is_full=is_full,
        )
        server.answer_times.clear()
        self.shedder.look(pressure, LOOK_SECONDS)
        server.keep_alive_is_off, server.is_shedding = self._guard.on, self.shedder.on
