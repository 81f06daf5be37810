"""The status page, in a real browser."""
import re

import pytest
from selenium.webdriver import ActionChains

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

    def is_in_view(self, selector):
        """Whether all of it is on the screen, with none of its text cut off."""
        return self.browser.execute_script("""
            const element = document.querySelector(arguments[0]);
            const box = element.getBoundingClientRect();
            return box.top >= -1 && box.left >= 0 && box.bottom <= innerHeight + 1
                && box.right <= innerWidth && element.scrollWidth <= element.clientWidth + 1
        """, selector)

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
    assert len(page.texts("#plots svg .line")) == 6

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
    assert "may have stopped" in page.texts("#silence")[0] and "fetch" not in page.texts("body")[0]
    page.element("#lock").click()
    assert "hush" not in browser.page_source


def unlocked(browser, monitor):
    page = Page(browser, monitor)
    page.enter("#token", monitor.token)
    page.element("#flows")
    return page


def test_a_plot_has_what_is_held_with_its_unit_and_time(kafka, elastic, escrow, browser):
    elastic.create({"n": "long"})
    monitor = Monitor(escrow, sample_interval="250ms")
    kafka.send_all((str(n), {"n": "x"}) for n in range(80))
    page = unlocked(browser, monitor)
    page.wait_for("#held .legend", "held 80 changesnow")
    ActionChains(browser).move_to_element(page.element("#held")).perform()
    wait_until(lambda: re.fullmatch(r"held \d+ changesat \d\d:\d\d:\d\d",
                                    page.texts("#held .legend")[0]))
    assert page.texts("#flows .number")[:6] == ["80", "0", "0", "0", "80", "0"]


def test_on_a_phone_trouble_comes_first_and_whole(kafka, elastic, escrow, browser):
    name = "orders_of_the_european_warehouses_and_their_line_items"
    paused = {**escrow.flow, "name": name, "kafka": kafka.source(brokers="127.0.0.1:1")}
    escrow.config["flows"] = [
        {"name": f"fine{n}", "file": str(escrow.write(f"{n}.ndjson", "")), "id": "position",
         "index": elastic.index} for n in range(29)] + [paused]
    monitor = Monitor(escrow)
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 390, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    try:
        page = unlocked(browser, monitor)
        page.wait_for("#troubles", "127.0.0.1:1")
        assert page.is_in_view("#troubles") and name in page.texts("#troubles h3")[0]
        assert page.texts("#flows th")[0] == name and len(page.texts("#flows th")) == 30
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_index_that_is_offered_is_the_one_written_to(kafka, elastic, escrow, browser):
    topic = kafka.create_topic("-Shop.Orders")
    escrow.flow.update(index="{topic}", kafka=kafka.source(topics=[topic]))
    kafka.produce("a", topic=topic)
    monitor = Monitor(escrow)
    escrow.wait_for(acked=1)
    page = unlocked(browser, monitor)
    page.enter("#id", "a")
    page.wait_for("#shown", "acked")


def test_an_answer_comes_into_view_and_stays_true(kafka, elastic, escrow, browser):
    elastic.answer_once("late", 400)
    kafka.produce("late", "lost")
    monitor = Monitor(escrow)
    escrow.wait_for(acked=1, held=1)
    page = unlocked(browser, monitor)
    page.wait_for("#causes", "late")
    page.element("#causes .link").click()
    page.wait_for("#shown", "held")
    wait_until(lambda: page.is_in_view("#shown"))
    escrow.run("replay", "--held")
    page.wait_for("#shown", "acked")

    elastic.delete("lost")
    escrow.run("verify", "main", "--against", "kafka", expect=1)
    page.wait_for("#troubles", f"{elastic.index}/lost missing")
    assert page.texts("#troubles code") == ["escrow verify main --against kafka --repair"]
