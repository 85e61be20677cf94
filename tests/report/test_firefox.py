"""A smoke test in Firefox."""

import shutil

import pytest
from reports import NINE_BASKETS, mine_example_shop

import fim_sql

FIREFOX, DRIVER = shutil.which("firefox") or shutil.which("firefox-esr"), shutil.which("geckodriver")
# Firefox then looks nothing up, so its own background services stay silent.
OFFLINE_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
}


@pytest.mark.skipif(not (FIREFOX and DRIVER), reason="Firefox or geckodriver is not installed")
def test_the_page_works_in_firefox(tmp_path):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    for name, value in OFFLINE_PREFERENCES.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as firefox:

        def wait_for_elements(selector):
            return WebDriverWait(firefox, 30, 0.1).until(
                lambda _: firefox.find_elements("css selector", selector)
            )

        firefox.get(fim_sql.mine(NINE_BASKETS, min_count=2).report(tmp_path / "report.html").as_uri())
        wait_for_elements(".finding .item")[0].click()
        assert wait_for_elements("#product-sales")[0].text.startswith("In ")
        wait_for_elements("#to-baskets")[0].click()
        assert len(wait_for_elements("#commonest .point")) == 5
        wait_for_elements("#to-rules")[0].click()
        assert len(wait_for_elements("#scatter .point")) == 18
        wait_for_elements("#search")[0].send_keys("j\n")
        assert wait_for_elements("#matches")[0].text == "2 of 18 rules"
        firefox.back()
        assert wait_for_elements("#matches")[0].text == "18 of 18 rules"

        firefox.get(mine_example_shop(max_size=2).report(tmp_path / "review.html").as_uri())
        wait_for_elements(".finding summary")[0].click()
        assert wait_for_elements(".finding polyline")[0].is_displayed()
        wait_for_elements("#to-categories")[0].click()
        wait_for_elements("#category-map button")[0].click()
        assert wait_for_elements("#cell-details .item")
        for tab in ("assortment", "compare"):
            wait_for_elements(f"#to-{tab}")[0].click()
            assert wait_for_elements(f"#{tab} tbody .item")
