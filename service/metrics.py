"""What one replica counts about its own work."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from service.write_path.batch import Batch

# From one fsync on a fast disk up to the longest wait for a lock.
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
CAUSES = ("policy", "state", "database", "overload")


class Metrics:
    """The Prometheus counters, gauges and timers of this process, in a registry of their own."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"trimtab_{name}_total", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"trimtab_{name}", meaning, registry=registry)

        def timer(name: str, meaning: str) -> Histogram:
            name = f"trimtab_{name}_duration_seconds"
            return Histogram(name, meaning, buckets=SECONDS, registry=registry)

        self._by_policy = (
            counter("decisions", "Decisions committed.", "policy"),
            counter("rewards", "Rewards committed.", "policy"),
            counter("replans", "Plans made afresh.", "policy"),
            counter("fallbacks", "Replans that failed numerically, and kept the plan.", "policy"),
        )
        self._counters: dict[str, list[Counter]] = {}
        self.decision_seconds = timer("decision", "From a decision request to its answer.")
        self.commit_seconds = timer("commit", "The length of a group commit.")
        self.waiting = gauge("waiting_requests", "Requests not yet answered.")
        self.cache_bytes = gauge("cache_bytes", "The estimated size of the cached controllers.")
        self.database_up = gauge("database_up", "1 if the database answered during this scrape.")
        self.conflicts = counter("write_conflicts", "Writes that had to be computed again.")
        self.housekeeping_failures = counter("housekeeping_failures", "Rounds that failed.")
        self.failures = counter("failed_requests", "Failures that are not the caller's.", "cause")
        for cause in CAUSES:
            self.failures.labels(cause)  # from zero, so that the first one is an increase

    def count(self, batch: Batch) -> None:
        """Add a committed batch to the counters of its policy."""
        policy = batch.loaded.controller.spec.policy
        if policy not in self._counters:
            self._counters[policy] = [counter.labels(policy) for counter in self._by_policy]
        types = [event.type for event in batch.write.events] if batch.write else []
        amounts = types.count("decision"), types.count("reward"), batch.replans, batch.fallbacks
        for counter, amount in zip(self._counters[policy], amounts, strict=True):
            if amount > 0:
                counter.inc(amount)
