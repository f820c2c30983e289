"""Prints a document's parts as JSON. It runs in the sandbox, where only xberg is installed."""

import asyncio
import json
import os
import re
import sys

import xberg

MAX_CELLS = 1_000_000


async def parts(path: str) -> list[tuple[str, str]]:
    """List the kind and the text of each heading, paragraph, table, picture and formula."""
    config = xberg.ExtractionConfig(
        # Or else any zip file would pass for an Office document.
        mime_detection_policy="trust_extension",
        use_cache=False,
        disable_ocr=True,
        enable_quality_processing=False,
        result_format="element_based",
        images=xberg.ImageExtractionConfig(run_ocr_on_images=False),
        security_limits=xberg.SecurityLimits(max_table_cells=MAX_CELLS),
        content_filter=xberg.ContentFilterConfig(
            include_headers=True,
            include_footers=True,
            include_footnotes=True,
            include_watermarks=True,
            strip_repeating_text=False,
        ),
    )
    (document,) = (await xberg.extract(xberg.ExtractInput(uri=path), config)).results
    # xberg marks the place of a comment, which may be in the middle of a phrase.
    found = [
        (str(element.element_type), re.sub(r"\[cmt:\d+\]", "", element.text))
        for element in document.elements or ()
        if str(element.element_type) != "image"
    ]
    for key, value in sorted(document.metadata.additional.items()):
        if key.startswith("formulas_"):
            # Its addresses count from the first formula and not from A1, so they are left out.
            formulas = re.sub(r"(?:^|; )[A-Z]+\d+=", "\n=", json.loads(value))
            found.append((f"formulas of {key.removeprefix('formulas_')}", formulas.strip()))
    return found + [("picture", "")] * len(document.images or ())


if __name__ == "__main__":
    try:
        printed = json.dumps(asyncio.run(parts(sys.argv[1])), ensure_ascii=False)
        stream, status = sys.stdout, 0
    except RuntimeError as error:
        printed, stream, status = str(error), sys.stderr, 1
    stream.buffer.write(printed.encode())
    stream.flush()
    # xberg's threads sometimes crash an interpreter that is shutting down.
    os._exit(status)
