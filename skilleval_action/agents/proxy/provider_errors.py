"""Names what a provider's error means."""

import re

from skilleval_action.core.outcome import Fault, Reason

_BY_TEXT = {
    Reason.NO_CREDIT: r"credit balance|insufficient[_ ](quota|credits?|balance)|billing_error"
    r"|usage[_ ]limit|spend(ing)? limit",
    Reason.PROMPT_TOO_LONG: r"(prompt|input) is too long|context[_ ](length|window)"
    r"|request_too_large",
    Reason.UNKNOWN_MODEL: r"model_not_found|model identifier is invalid|not a valid model"
    r"|(unknown|invalid|unsupported) model",
    Reason.BAD_KEY: r"authentication_error|invalid_api_key|api key not valid",
    Reason.RATE_LIMIT: r"rate[_ ]limit|overloaded|throttling|resource_exhausted|too many requests",
    Reason.REFUSAL: r"content[_ ](filter|policy)|invalid_prompt",
}
_BY_STATUS = {
    401: Reason.BAD_KEY,
    402: Reason.NO_CREDIT,
    403: Reason.BAD_KEY,
    404: Reason.UNKNOWN_MODEL,
    408: Reason.SERVER_ERROR,
    413: Reason.PROMPT_TOO_LONG,
    429: Reason.RATE_LIMIT,
    529: Reason.RATE_LIMIT,
}
_ADVICE = {
    Reason.BAD_KEY: "Check the key, or log in again.",
    Reason.NO_CREDIT: "Add credit, or raise the account's limit.",
    Reason.UNKNOWN_MODEL: "Check the model's name and the base URL.",
}


def of_error(status: int, kind: str, message: str) -> Fault:
    """Classify a provider's error. `status` is 200 for one in the middle of a stream."""
    text = f"{kind} {message}"
    named = (reason for reason, pattern in _BY_TEXT.items() if re.search(pattern, text, re.I))
    otherwise = Reason.SERVER_ERROR if status >= 500 or status == 200 else Reason.UNKNOWN
    reason = next(named, _BY_STATUS.get(status, otherwise))
    said = "The provider broke off" if status == 200 else f"The provider answered {status}"
    detail = f"{said}: {message.strip().rstrip('.') or kind}. {_ADVICE.get(reason, '')}"
    return Fault(reason, detail.strip())
