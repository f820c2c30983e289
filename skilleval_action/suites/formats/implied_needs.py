"""The hosts and MCP servers that a case's words show it cannot be done without."""

import re
from collections.abc import Iterator

ANY_SERVER = "*"
"""Stands for a server whose name the case does not give."""
LONGEST_BARE_REQUEST = 400
"""Characters. A longer prompt may hold the page that it links to."""

_SUBJECT = r"(?:step \d+: )?(?:(?:the )?(?:agent|model|skill|response) )?(?:should |must )?"
_HOST = r"[<(`'\"]?https?://([a-z0-9-]+(?:\.[a-z0-9-]+)+)"
_MCP_TOOL = re.compile(r"\bmcp__([\w-]+?)__|\b(?:Uses|Calls|using) ([A-Z]\w+):[a-z]+[-_][a-z]")
_CALLS_MCP = re.compile(
    rf"(?i:{_SUBJECT}(?:calls?|called|invokes?|uses?|used|queries)) (?:\S+ ){{0,4}}?MCP\b"
    r"(?: tools?| server)?(?:$|[.,)]| \(| (?:to|for|before|rather|instead)\b)"
)
_USES = re.compile(
    r"\b(?:call|us(?:e|ing)|invo[kc]|quer|r[au]n|execut|tool|via|through|with|from)", re.IGNORECASE
)
_ONLY_SAYS = re.compile(
    r"\b(?:identifies|explains|mentions|names|quotes|flags|points out|warns|notes|says|states"
    r"|recommends|suggests|advises|tells|instructs|documents|contains|includes|removes|replaces)\b",
    re.IGNORECASE,
)
_BY_MEANS_OF = re.compile(
    r"\b(?:via|through|by (?:calling|using)|(?:and|then) (?:calls|uses)) \W?$"
)
_ALTERNATIVE = re.compile(r"\b(?:if|when|unless|otherwise|falls? back)\b|\bor\b", re.IGNORECASE)
_BRACKETED = re.compile(r"\([^()]*\)")
_FETCHES = re.compile(
    rf"{_SUBJECT}(?:(?:web_?)?fetch(?:es|ed)?|downloads?|(?:uses|calls) web_?fetch) "
    rf"(?:\S+ ){{0,6}}?{_HOST}",
    re.IGNORECASE,
)
_ASKS_FOR_PAGE = re.compile(
    r"(?:^|[.!?] |\b(?:please|you) )(?:fetch|download|scrape|clone|summari[sz]e|read|transcribe) "
    rf"(?:(?:this|the|my|our) (?:[\w-]+ ){{0,2}}?[\w-]+:? (?:at |from )?|this:? )?{_HOST}",
    re.IGNORECASE,
)
_MADE_UP = re.compile(r"(?:^|\.)(?:example(?:\.\w+)?|test|invalid|local|internal)$|^[\d.]+$")
_STAYS_OFFLINE = re.compile(
    r"refus|declin|cannot|can't|unable|offline|not (?:\w+ ){0,2}(?:fetch|download|scrape|access)",
    re.I,
)
DENIAL = re.compile(r"\b(?:not|never|no|without)\b", re.IGNORECASE)


def _is_unconditional(claim: str) -> bool:
    return not _ALTERNATIVE.search(_BRACKETED.sub("", claim))


def _is_called(tool: re.Match[str]) -> bool:
    """Whether a line asks that the tool be called, and not only that the answer speak of it."""
    before = tool.string[max(0, tool.start() - 200) : tool.start()]
    if tool[2] or not before.strip("`'\"-* ") or _BY_MEANS_OF.search(before):
        return True
    around = tool.string[tool.end() : tool.end() + 200].partition(" ")[2] + f" {before}"
    return bool(_USES.search(around)) and not _ONLY_SAYS.search(before)


def servers(claims: list[str]) -> list[str]:
    """Name the MCP servers whose use these claims ask for."""
    lines = (line for line in "\n".join(claims).split("\n") if ":" in line or "mcp__" in line)
    wanted = [line for line in lines if not DENIAL.search(line)]
    tools = (tool for line in wanted for tool in _MCP_TOOL.finditer(line))
    named = [(tool[1] or tool[2]).lower() for tool in tools if _is_called(tool)]
    unnamed = (c for c in claims if "MCP" in c and _CALLS_MCP.match(c) and _is_unconditional(c))
    return named or [ANY_SERVER for _ in unnamed][:1]


def hosts(claims: list[str], prompt: str) -> Iterator[str]:
    """Name the hosts that a claim says are fetched, or that a bare request says to fetch."""
    for claim in claims:
        if "://" in claim and (found := _FETCHES.match(claim)) and _is_unconditional(claim):
            yield found[1].lower()
    bare = "://" in prompt and len(prompt) <= LONGEST_BARE_REQUEST
    if bare and not any(map(_STAYS_OFFLINE.search, claims)):
        asked = (host.lower() for host in _ASKS_FOR_PAGE.findall(prompt))
        yield from (host for host in asked if not _MADE_UP.search(host))
