"""`/metrics`. Series are built at each scrape from owned shards, so a moved key goes at once."""

import asyncio
import time
from collections.abc import Iterator

import numpy as np
import prometheus_client
from aiohttp import web

from pipeline.config import WebConfig
from pipeline.engine.tally import LATEST
from pipeline.web import catalogue
from pipeline.web.busiest import Busiest, share_out
from pipeline.web.lookup import Chosen, find, ledgers_of
from pipeline.web.pins import pinned_keys
from pipeline.web.series import Labels, Series
from pipeline.web.service import Service


class Scrape:
    """A collector of the samples that were added to it, and of the process's own."""

    def __init__(self) -> None:
        self._families: dict[str, prometheus_client.Metric] = {}

    def add(self, metric: catalogue.Metric, labels: Labels, value: float, part: str = "") -> None:
        if (family := self._families.get(metric.suffix)) is None:
            name = metric.name.removesuffix("_total")
            family = prometheus_client.Metric(name, metric.help, metric.kind)
            self._families[metric.suffix] = family
        family.add_sample(metric.name + part, labels, value)

    def collect(self) -> Iterator[prometheus_client.Metric]:
        yield from self._families.values()
        yield from prometheus_client.PROCESS_COLLECTOR.collect()


class Metrics:
    def __init__(self, service: Service, config: WebConfig) -> None:
        self._service = service
        self._max_series = config.max_series
        self._series = {
            name: Series(service.estimators[name], keys)
            for name, keys in pinned_keys(config, service.estimators).items()
        }
        self._busiest = {name: Busiest() for name in service.estimators}

    async def scrape(self, _request: web.Request) -> web.Response:
        scrape = Scrape()
        self._add_activity(scrape)
        body = await asyncio.to_thread(self._expose, scrape, self._choose_keys(scrape))
        content_type = prometheus_client.CONTENT_TYPE_PLAIN_0_0_4
        return web.Response(body=body, headers={"Content-Type": content_type})

    def _add_activity(self, scrape: Scrape) -> None:
        service, activity = self._service, self._service.activity
        for name in service.estimators:
            scrape.add(catalogue.EVENTS, {"estimator": name}, activity.events[name])
            scrape.add(catalogue.PASSED_OVER, {"estimator": name}, activity.passed_over[name])
        for (name, reason), count in activity.rejected.items():
            scrape.add(catalogue.REJECTED, {"estimator": name, "reason": reason}, count)
        for topic, records in service.lag().items():
            scrape.add(catalogue.LAG, {"topic": topic}, records)
        for metric, count, seconds in (
            (catalogue.COMMITS, activity.commits, activity.commit_seconds),
            (catalogue.RESTORES, activity.restores, activity.restore_seconds),
        ):
            scrape.add(metric, {}, count, "_count")
            scrape.add(metric, {}, seconds, "_sum")
        scrape.add(catalogue.SHARDS, {}, len(service.shards()))
        scrape.add(catalogue.READY, {}, service.is_ready())
        scrape.add(catalogue.STALLED, {}, service.stall() is not None)

    def _choose_keys(self, scrape: Scrape) -> dict[str, Chosen]:
        tables = {
            name: [ledger.table for ledger in ledgers_of(self._service, estimator).values()]
            for name, estimator in self._service.estimators.items()
        }
        sizes = {name: sum(map(len, owned)) for name, owned in tables.items()}
        wanted = {name: size * self._series[name].per_key for name, size in sizes.items()}
        chosen = {}
        for name, share in share_out(self._max_series, wanted).items():
            series, labels = self._series[name], {"estimator": name}
            room = share // series.per_key
            keys = self._busiest[name].choose(tables[name], series.pinned, room, time.monotonic())
            chosen[name] = find(self._service, series.estimator, keys)
            scrape.add(catalogue.KEYS, labels, sizes[name])
            scrape.add(catalogue.KEYS_LEFT_OUT, labels, sizes[name] - len(chosen[name].keys))
            times = [np.fmax.reduce(table.state[LATEST], initial=np.nan) for table in tables[name]]
            if np.isfinite(latest := np.fmax.reduce(times, initial=np.nan)):
                scrape.add(catalogue.LATEST_EVENT, labels, latest)
        return chosen

    def _expose(self, scrape: Scrape, chosen: dict[str, Chosen]) -> bytes:
        for name, keys in chosen.items():
            for sample in self._series[name].samples(keys):
                scrape.add(*sample)
        return prometheus_client.generate_latest(scrape)
