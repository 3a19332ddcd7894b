"""The service's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

# From one fsync on a fast disk up to the database's busy timeout.
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.committed = {
            event: Counter(
                f"trimtab_{event}s_total",
                f"{event.title()}s committed.",
                ["policy"],
                registry=registry,
            )
            for event in ("decision", "reward")
        }
        self.decision_seconds = Histogram(
            "trimtab_decision_duration_seconds",
            "From a decision request's arrival to its answer.",
            buckets=SECONDS,
            registry=registry,
        )
        self.commit_seconds = Histogram(
            "trimtab_commit_duration_seconds",
            "The length of a write transaction.",
            buckets=SECONDS,
            registry=registry,
        )
        self.waiting = Gauge(
            "trimtab_waiting_requests", "Decision requests not yet answered.", registry=registry
        )
        self.conflicts = Counter(
            "trimtab_write_conflicts_total",
            "Writes that were computed again because their controller had changed.",
            registry=registry,
        )
        self.failures = Counter(
            "trimtab_failed_requests_total",
            "Requests that failed through no fault of the caller.",
            ["cause"],
            registry=registry,
        )
