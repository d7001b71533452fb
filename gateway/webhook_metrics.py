"""The webhook's metrics, which the service and the edge both export."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from ingress.platform.registry import ACK_BUCKETS, ACK_OUTCOMES, ProcessRegistry


def collect(registry: ProcessRegistry) -> Iterator[Metric]:
    acks = Counter("duduclaw_webhook_acks", "Webhook requests, by outcome.", labels=["outcome"])
    for outcome in ACK_OUTCOMES:
        acks.add_metric([outcome], registry.total(f"webhook:{outcome}"))
    yield acks
    yield histogram(
        "duduclaw_webhook_ack_seconds",
        "From a webhook's headers to its answer.",
        {bound: registry.total(f"ack_within:{bound}") for bound in ACK_BUCKETS},
        registry.total("ack_seconds"),
    )


def histogram(name: str, meaning: str, counts: Mapping[float, float], total: float) -> Metric:
    bounds: Iterable[str] = map(floatToGoString, counts)
    buckets = list(zip(bounds, accumulate(counts.values()), strict=True))
    return HistogramMetricFamily(name, meaning, buckets, total)
