"""Computes, in order, the requests that are waiting for one controller."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from controllers import registry
from controllers.controller import Controller
from controllers.events import Event, EventType, apply
from controllers.shapes import Conflict, FieldError, Invalid, Json
from service.loaded import Loaded
from service.storage.store import Known, Logged, NotFound, Write

# This many of a bandit's latest decisions are kept at hand, so that their rewards need no read.
MOST_AWAITED = 64
LARGEST_AWAITED = 512  # bytes of request


class PolicyFailed(Exception):
    pass


class Job(NamedTuple):
    type: EventType
    body: object
    size: int = 0  # of the body as it was sent
    rewards: str | None = None  # the id of a decision

    @property
    def id(self) -> str | None:
        """The id to look up in the log. One that could not be there is refused later."""
        given = self.rewards or (self.body.get("id") if isinstance(self.body, dict) else None)
        return given if isinstance(given, str) and "\0" not in given else None


class Batch(NamedTuple):
    loaded: Loaded  # its controller is ahead of its version until `write` is committed
    outcomes: list[Json | Exception]
    write: Write | None
    replans: int
    fallbacks: int


def compute(loaded: Loaded, jobs: Sequence[Job], stored: Known) -> Batch:
    """`stored` has the logged events whose ids the jobs may use."""
    known, replans, fallbacks = stored.copy(), *_plans(loaded.controller)
    outcomes: list[Json | Exception] = []
    new: list[Event] = []
    for job in jobs:
        try:
            event, is_new = _take(loaded, job, known)
        except (FieldError, NotFound) as refusal:
            refusal.__context__ = None  # which may be large, and waits for the whole batch
            outcomes.append(refusal.with_traceback(None))
        except Exception as error:
            failure = PolicyFailed("the policy failed on this request, and learned nothing from it")
            failure.__cause__ = error
            outcomes.append(failure)
            _start_over(loaded, new, known)
        else:
            outcomes.append(event.answer or {})
            if is_new:
                new.append(event)
                logged = Logged(loaded.head.version + len(new), event)
                if event.id:
                    known[event.type, event.id] = logged
                _keep_at_hand(loaded, job, logged)
    replans_now, fallbacks_now = _plans(loaded.controller)
    write = loaded.write_of(new) if new else None
    return Batch(loaded, outcomes, write, replans_now - replans, fallbacks_now - fallbacks)


def _take(loaded: Loaded, job: Job, known: Known) -> tuple[Event, bool]:
    """The job's event with its answer, and whether that is new or was logged before."""
    controller = loaded.controller
    if job.type == "decision":
        request = controller.request_shape.parse(job.body)
        # As it is logged, so that two spellings of one request compare equal.
        content = request.model_dump(exclude={"id"}, exclude_defaults=True)
        event = Event("decision", content, id=request.id or _new_id())
    elif job.type == "reward":
        event = Event("reward", {"reward": controller.read_reward(job.body)}, id=job.rewards)
    else:
        if not isinstance(job.body, dict):
            raise Invalid("", "Input should be an object")
        event = Event(job.type, job.body, id=job.id)

    if earlier := known.get((event.type, event.id)):
        if earlier.event.request != event.request:
            field = "reward" if job.rewards else "id"
            raise Conflict(field, f"{event.id} already has another {event.type}")
        return earlier.event, False

    if job.type == "decision":
        answer = {"id": event.id, **controller.answer(request)}
    else:
        answer = apply(controller, event, _rewarded(loaded, event, known))
    return Event(event.type, event.request, answer, event.id), True


def _rewarded(loaded: Loaded, event: Event, known: Known) -> Event | None:
    if event.type != "reward":
        return None
    decision = known.get(("decision", event.id))
    if decision is None or decision.sequence <= loaded.head.log_start:
        raise NotFound(str(event.id), "decision with the id", "id")
    return decision.event


def _start_over(loaded: Loaded, taken: list[Event], known: Known) -> None:
    """The policy may have stopped half way: go back to what is stored, and redo the rest."""
    loaded.controller = registry.create(loaded.controller.spec.as_json())
    loaded.controller.restore(loaded.state)
    for event in taken:
        apply(loaded.controller, event, _rewarded(loaded, event, known))


def _keep_at_hand(loaded: Loaded, job: Job, logged: Logged) -> None:
    awaiting, key = loaded.awaiting, ("decision", logged.event.id)
    if job.type == "reward":
        awaiting.pop(key, None)
    elif job.type == "decision" and loaded.controller.spec.kind == "bandit":
        if job.size <= LARGEST_AWAITED:
            awaiting[key] = logged
        if len(awaiting) > MOST_AWAITED:
            del awaiting[next(iter(awaiting))]


def _plans(controller: Controller[Any]) -> tuple[int, int]:
    state = controller.policy.state
    return getattr(state, "replans", 0), getattr(state, "fallbacks", 0)


def _new_id() -> str:
    """It starts with the time, so that a long log's index grows only at its end."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"
