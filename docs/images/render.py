"""Draws the pictures in this folder from real runs' reports. It needs chromium on PATH, and the
fonts Liberation and Noto Color Emoji.

python docs/images/render.py PROBE_REPORT RED_REPORT [PICTURE_FOLDER]

PROBE_REPORT is that of step 2 of getting started: run tests/authoring/test_getting_started.py with
`--basetemp`. RED_REPORT is skilleval-report/tidy, after `make demo`.
"""

import shutil
import sys
from pathlib import Path

import cmarkgfm
from cmarkgfm.cmark import Options
from playwright.sync_api import Browser, sync_playwright

from skilleval_action.report import html, markdown, output_folder
from skilleval_action.report.schema import Report

# An imitation of how GitHub styles a comment.
FRAME = """<!doctype html><meta charset="utf-8"><style>
body { margin: 0; padding: 8px; color: #1f2328; font: 14px/1.5 "Liberation Sans", sans-serif; }
main { border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }
header { padding: 8px 16px; border-bottom: 1px solid #d1d9e0; background: #f6f8fa; color: #59636e; }
article { padding: 16px 16px 0; overflow-wrap: break-word; }
h3, p, ul, table, pre, blockquote, details { margin: 0 0 16px; }
h3 { font-size: 1.25em; line-height: 1.25; }
code { padding: .2em .4em; border-radius: 6px; background: #818b981f; }
code { font: 85% "Liberation Mono", monospace; }
h3 code { padding: 0 .2em; font-size: inherit; font-weight: inherit; }
pre { padding: 16px; border-radius: 6px; background: #f6f8fa; overflow: auto; }
pre code { padding: 0; background: none; }
table { display: block; max-width: 100%; overflow: auto; border-collapse: collapse; }
th, td { padding: 6px 13px; border: 1px solid #d1d9e0; }
tbody tr:nth-child(2n) { background: #f6f8fa; }
blockquote { padding: 0 1em; border-left: .25em solid #d1d9e0; color: #59636e; }
sub { line-height: 0; }
</style><main><header><b>github-actions</b> commented</header><article>COMMENT</article></main>"""


def draw_comment(browser: Browser, report: Report, path: Path) -> None:
    comment = cmarkgfm.github_flavored_markdown_to_html(
        markdown.render(report), Options.CMARK_OPT_UNSAFE
    )
    tab = browser.new_page(viewport={"width": 860, "height": 100}, device_scale_factor=2)
    tab.set_content(FRAME.replace("COMMENT", comment))
    tab.screenshot(path=path, full_page=True)


def main(probed: Path, red: Path, folder: Path = Path(__file__).parent) -> None:
    report = output_folder.read(red)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        draw_comment(browser, output_folder.read(probed), folder / "probes.png")
        draw_comment(browser, report, folder / "comment.png")

        tab = browser.new_page(viewport={"width": 1160, "height": 1320})
        tab.set_content(html.render(report))
        tab.screenshot(path=folder / "page.png")
        tab.set_viewport_size({"width": 1160, "height": 900})
        tab.locator(".shortcuts a, [data-view] a").first.click()
        tab.locator("dialog[open]").screenshot(path=folder / "answers.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
