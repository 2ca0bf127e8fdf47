"""What one process counts, for Prometheus. No label holds users' text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

JOBS = Counter("runcompare_jobs", "Tries at outbox jobs", ["kind", "outcome"], registry=REGISTRY)
API_REQUESTS = Counter(
    "runcompare_api_requests", "Requests under /api/v1", ["method", "status"], registry=REGISTRY
)
ACKNOWLEDGEMENTS = Histogram(
    "runcompare_acknowledgement_seconds",
    "From a request of Slack's to its acknowledgement",
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 2, 3),
    registry=REGISTRY,
)
SOURCE_UP = Gauge(
    "runcompare_source_up", "Whether a source answered its last poll", ["source"], registry=REGISTRY
)

# These are read from the database at each scrape, so every replica gives the same.
RUNS = Gauge("runcompare_runs", "Stored runs", ["status"], registry=REGISTRY)
PENDING = Gauge("runcompare_jobs_pending", "Jobs that wait or are being done", registry=REGISTRY)
OLDEST_PENDING = Gauge(
    "runcompare_oldest_pending_seconds", "The age of the oldest of them", registry=REGISTRY
)
FAILED = Gauge(
    "runcompare_posts_failed", "Posts that failed for good, and can be sent again", registry=REGISTRY
)
