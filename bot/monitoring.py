"""The Prometheus metrics of one process. No label contains text from users."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

JOBS = Counter("runcompare_jobs", "Attempts at outbox jobs", ["kind", "outcome"], registry=REGISTRY)
API_REQUESTS = Counter(
    "runcompare_api_requests", "Requests under /api/v1", ["method", "status"], registry=REGISTRY
)
ACKNOWLEDGEMENTS = Histogram(
    "runcompare_acknowledgement_seconds",
    "Time taken to acknowledge a request from Slack",
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 2, 3),
    registry=REGISTRY,
)
SOURCE_UP = Gauge(
    "runcompare_source_up", "Whether a source answered its last poll", ["source"], registry=REGISTRY
)
TROUBLE = Gauge(
    "runcompare_trouble", "Whether this keeps the service from working", ["kind"], registry=REGISTRY
)
DISK_FREE = Gauge("runcompare_disk_free_bytes", "Free space for a folder", ["folder"], registry=REGISTRY)
UPLOADS = Gauge("runcompare_uploads_active", "Uploads that hold a slot", registry=REGISTRY)

# These are read from the database at each scrape, so every replica reports the same values.
RUNS = Gauge("runcompare_runs", "Stored runs", ["status"], registry=REGISTRY)
PENDING = Gauge("runcompare_jobs_pending", "Jobs that are waiting or running", registry=REGISTRY)
OLDEST_PENDING = Gauge(
    "runcompare_oldest_pending_seconds", "Age of the oldest pending job", registry=REGISTRY
)
FAILED = Gauge(
    "runcompare_posts_failed", "Posts that failed permanently and can be resent", registry=REGISTRY
)
