"""The status page, in a real browser."""
import pytest

from support import wait_until
from support.monitor import Monitor, chromium

MARKUP_ID = "<img src=x onerror=\"document.title='run'\">&id=+#"
MARKUP_REASON = "</p><script>document.title='run'</script><b class=planted>&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


class Page:
    def __init__(self, browser, monitor):
        self.browser = browser
        browser.get(monitor.url)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def wait_for(self, selector, text):
        __tracebackhide__ = True
        wait_until(lambda: any(text in seen for seen in self.texts(selector)),
                   what=f"{text!r} in {selector}")

    def element(self, selector):
        element = self.browser.find_element("css selector", selector)
        wait_until(element.is_displayed, what=selector)
        return element

    def enter(self, selector, text):
        self.element(selector).clear()
        self.element(selector).send_keys(text + "\n")


def test_markup_in_ids_documents_and_errors_stays_text(kafka, elastic, escrow, browser):
    elastic.answer(MARKUP_ID, 400, type="<i class=planted>", reason=MARKUP_REASON)
    kafka.send_all([("good", {}), (MARKUP_ID, '{"a":"<svg class=planted>","n":9007199254740993}')])
    monitor = Monitor(escrow, sample_interval="250ms")
    escrow.wait_for(acked=1, held=1)
    escrow.run("verify", "main", expect=(0, 1))
    escrow.wait_until(lambda: len(monitor.api("history")) > 3)
    browser.get_log("browser")
    page = Page(browser, monitor)
    page.enter("#token", monitor.token)

    page.wait_for(".reason", MARKUP_REASON)
    page.wait_for("#flows", "clean")
    assert page.texts(".sample") == ['{"a":"<svg class=planted>","n":9007199254740993}']
    assert page.texts(".command") == [monitor.causes()[0]["command"]]
    assert page.texts("#totals dd") == ["2", "1", "0", "0", "1", "0"]
    assert len(page.texts("#plots svg .line")) == 5

    page.element(".link").click()
    page.wait_for("#shown", MARKUP_REASON)
    assert page.texts("#shown dd")[:2] == [f"{elastic.index}/{MARKUP_ID}", "held"]
    page.enter("#id", "good")
    page.wait_for("#shown", "acked")
    assert str(elastic.hit("good")["_version"]) in page.texts("#shown dd")

    assert (browser.title, page.texts(".planted, main img, main script")) == ("escrow", [])
    assert browser.get_log("browser") == []
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(entry["name"].startswith(monitor.url) for entry in loaded)


def test_the_page_opens_to_the_token_alone_and_says_when_it_is_stale(kafka, elastic, escrow,
                                                                     browser):
    elastic.answer("hush", 400)
    kafka.produce("hush")
    monitor = Monitor(escrow)
    escrow.wait_for(held=1)
    page = Page(browser, monitor)
    page.enter("#token", "not-the-token")
    page.wait_for("#refusal", "not the token")
    assert "hush" not in browser.page_source

    page.enter("#token", monitor.token)
    page.wait_for("#causes", "hush")
    browser.refresh()
    page.wait_for("#causes", "hush")
    escrow.stop()
    page.wait_for("#health", "unreachable")
    page.element("#lock").click()
    assert "hush" not in browser.page_source
