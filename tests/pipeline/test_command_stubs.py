"""Through the CLI: a `command` agent finds a case's tool stubs in SKILLEVAL_MCP_FILE."""

import sys

from tests.support.project import suite

AGENT = """\
import json, os, urllib.error, urllib.request
url = json.load(open(os.environ["SKILLEVAL_MCP_FILE"]))["mcpServers"]["shop"]["url"]
try:
    urllib.request.urlopen(url, b"not JSON")
except urllib.error.HTTPError as error:
    print(error.code)
for order in (7, 8):
    call = {"id": 1, "method": "tools/call", "params": {"name": "find", "arguments": {"id": order}}}
    result = json.load(urllib.request.urlopen(url, json.dumps(call).encode()))["result"]
    print(result["isError"], result["content"][0]["text"])
"""


def test_a_call_that_fits_no_reply_gets_an_error(project):
    stubs = {"mcp__shop__find": {"replies": [{"when": {"id": 7}, "reply": "Sent"}]}}
    checks = [{"type": "contains", "value": "400\nFalse Sent\nTrue Nothing was found"}]
    settings = f'[agent]\nkind = "command"\ncommand = ["{sys.executable}", "agent.py"]\n'
    one = {"prompt": "Where is it?", "tool_stubs": stubs, "assertions": checks}
    project.on_main({"agent.py": AGENT, "skilleval.toml": settings} | suite(one))

    assert project.run("run", "demo", "--runs", "1").row["arms"]["head"]["pass_rate"] == 1
