import pytest

from skilleval_action.report import output_folder


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report's page, and fails the test on any request, console message or error."""
    trouble, pages = [], []
    url = (tmp_path / "report.html").as_uri()

    def open_page(report, width=1200, at="", blocked=None, **options):
        """`blocked` takes the console's messages, where the page's policy is meant to speak."""
        said = trouble if blocked is None else blocked
        output_folder.write(report, tmp_path)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.set_default_timeout(15_000)
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(url + at)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(params=[1200, 360], ids=["desktop", "phone"])
def width(request):
    return request.param
