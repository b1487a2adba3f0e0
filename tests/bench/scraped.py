"""runvigil with 300 jobs and a port for Prometheus."""

import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from tests.bench.many_jobs import JOBS, ManyJobs
from tests.rig.machine import wait_for
from tests.rig.metrics import free_port, get


class Scraped(ManyJobs):
    def boot(self):
        self._port = free_port()
        self.env["RUNVIGIL_METRICS__LISTEN"] = str(self._port)
        super().boot()
        assert wait_for(lambda: get(self._port)).text.count("runvigil_job_healthy{") >= JOBS

    def time_to_scrape(self):
        began_at = time.monotonic()
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request("GET", "/metrics")
            answer = connection.getresponse()
            answer.read()
        assert answer.status == 200
        return time.monotonic() - began_at

    @contextmanager
    def scraped_without_pause(self):
        def scrape():
            while not done.is_set():
                self.time_to_scrape()

        done, scraper = threading.Event(), threading.Thread(target=scrape)
        scraper.start()
        try:
            yield
        finally:
            done.set()
            scraper.join()
