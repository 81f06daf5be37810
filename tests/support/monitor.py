"""A running escrow's monitor, over HTTP and in a browser."""
import contextlib
import http.client
import json
import os
import shutil
import tempfile


class Monitor:
    """Starts `escrow` with a monitor on a free port."""

    def __init__(self, escrow, **options):
        escrow.config["monitor"] = {"listen": "127.0.0.1:0", **options}
        escrow.start()
        self.escrow = escrow
        self.port = int(escrow.wait_for_log(r"the monitor listens on http://[\d.]+:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}/"
        self.token = options.get("token") or (escrow.ledger / "monitor.token").read_text().strip()

    def get(self, path, token=None, method="GET"):
        """The answer, with its body as `text`."""
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        with contextlib.closing(link):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            link.request(method, path, headers=headers)
            answer = link.getresponse()
            answer.text = answer.read().decode()
        return answer

    def api(self, path):
        answer = self.get("/api/" + path, self.token)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def causes(self):
        return self.escrow.wait_until(lambda: self.api("overview")["held"])["causes"]

    def metrics(self):
        """By series, without "escrow_"."""
        lines = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return {series.removeprefix("escrow_"): float(value)
                for series, _, value in lines if not series.startswith("#")}

    def wait_for(self, wanted):
        """Waits until these series have these values."""
        __tracebackhide__ = True
        seen = {}

        def reached():
            metrics = self.metrics()
            seen.update({series: metrics.get(series) for series in wanted})
            return seen == wanted
        try:
            self.escrow.wait_until(reached, what="the metrics")
        finally:
            assert seen == wanted


@contextlib.contextmanager
def chromium():
    """A headless browser that can reach nothing but 127.0.0.1."""
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    programs = shutil.which("chromium"), shutil.which("chromedriver")
    assert all(programs), "chromium or chromedriver is missing: run scripts/setup"
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     "disable-dev-shm-usage", "no-proxy-server", f"user-data-dir={profile}",
                     "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                     "window-size=1200,1000", *(["no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument("--" + flag)
        with webdriver.Chrome(service=Service(programs[1]), options=options) as browser:
            yield browser
