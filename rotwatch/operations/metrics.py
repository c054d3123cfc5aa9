"""`/metrics`: how the server is doing. It names no project and holds none of their figures."""

import os
from http import HTTPMethod

import prometheus_client as prometheus
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client.multiprocess import MultiProcessCollector

_requests = prometheus.Counter(
    "rotwatch_http_requests", "Requests answered.", ["route", "method", "status"]
)
_seconds = prometheus.Histogram("rotwatch_http_request_seconds", "Time to answer.", ["route"])
in_progress = prometheus.Gauge(
    "rotwatch_http_requests_in_progress", "Requests being answered.", multiprocess_mode="livesum"
)


def observe_request(route: str, method: str, status: int, seconds: float) -> None:
    _requests.labels(route, method if method in HTTPMethod.__members__ else "other", status).inc()
    _seconds.labels(route).observe(seconds)


def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.ROTWATCH.metrics_token
    offered = request.headers.get("Authorization", "")
    if token and not constant_time_compare(offered, f"Bearer {token}"):
        message = "Send ROTWATCH_METRICS_TOKEN as `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    registry = prometheus.REGISTRY
    if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        registry = prometheus.CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return HttpResponse(prometheus.generate_latest(registry), prometheus.CONTENT_TYPE_LATEST)
