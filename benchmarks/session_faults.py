"""Over 1,000 real claude sessions with a fifth of the requests failing, against a clean run.

python -m benchmarks.session_faults [SKILLS]    (claude on PATH; about 15 minutes on 2 cores)
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.agents import soak

CASES, JOBS, CAP_USD, DEAR_TOKENS = 8, 8, 12, 150_000


def main(skills):
    with tempfile.TemporaryDirectory() as name:
        folder, results = Path(name), {}
        root = soak.repository(folder / "repo", skills, CASES)
        small = soak.repository(folder / "small", 2, CASES)
        runs = {
            "20% failing": (root, 0.2, 10_000, 1000),
            "clean": (root, 0, 10_000, 1000),
            f"cap of ${CAP_USD}": (small, 0.2, CAP_USD, DEAR_TOKENS),
        }
        for number, (label, (repo, rate, cap, tokens)) in enumerate(runs.items()):
            began, options = time.monotonic(), ("--jobs", str(JOBS), "--max-cost", str(cap))
            result = soak.check(repo, folder / str(number), rate, *options, input_tokens=tokens)
            results[label] = result
            print(
                f"{label}: {result.report['sessions']}, {result.failed} of {result.requests} "
                f"requests failed, ${result.report['cost_usd']:.4f} against the server's "
                f"${result.server_usd:.4f}, {len(result.left_behind)} things left behind, "
                f"{time.monotonic() - began:.0f} s",
                flush=True,
            )
        faulty, clean = (results[label].verdicts for label in ("20% failing", "clean"))
        same = sum(faulty[skill] == clean[skill] for skill in clean)
        red = sum(verdict == "regressed" for verdict in clean.values())
        print(f"{same} of {len(clean)} verdicts match; {red} skills regressed in the clean run")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 36)
