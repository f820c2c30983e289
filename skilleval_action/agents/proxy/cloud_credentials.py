"""Claude on Amazon Bedrock and Google Vertex AI, signed by each cloud's own library."""

import functools
from collections.abc import Mapping
from typing import Any

from skilleval_action.agents.proxy import credentials
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError

GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"

NO_LIBRARY = "{cloud} credentials need {library}. In skilleval's clone: pip install '.[cloud]'"
NO_CREDENTIALS = "No credentials for {cloud} ({error}). Set {variables}."
AWS_VARIABLES = "AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
GOOGLE_VARIABLES = "GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"


def bedrock_url(environ: Mapping[str, str]) -> str:
    default = f"https://bedrock-runtime.{_aws_region(environ)}.amazonaws.com"
    return credentials.base_url(environ, "ANTHROPIC_BEDROCK_BASE_URL", default)


def vertex_url(environ: Mapping[str, str]) -> str:
    region = credentials.first(environ, "CLOUD_ML_REGION") or "us-east5"
    host = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    default = f"https://{host.get(region, f'{region}-aiplatform')}.googleapis.com/v1"
    return credentials.base_url(environ, "ANTHROPIC_VERTEX_BASE_URL", default)


def bedrock(environ: Mapping[str, str]) -> Endpoint:
    url = bedrock_url(environ)
    if token := credentials.first(environ, "AWS_BEARER_TOKEN_BEDROCK"):
        return Endpoint(url, credentials.bearer(token))
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE")
    key_id, secret, token, profile = (credentials.first(environ, name) for name in names)
    identity = _aws_credentials(key_id, secret, token, profile)

    def sign(target: str, body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", target, data=body)
        signer = SigV4Auth(identity.get_frozen_credentials(), "bedrock", _aws_region(environ))
        signer.add_auth(request)
        return dict(request.headers)

    return Endpoint(url, sign=sign, signs_with=(secret, token))


def vertex(environ: Mapping[str, str]) -> Endpoint:
    url = vertex_url(environ)
    identity = _google_credentials(credentials.first(environ, "GOOGLE_APPLICATION_CREDENTIALS"))

    def sign(target: str, _: bytes) -> dict[str, str]:
        from google.auth.transport.requests import Request

        headers: dict[str, str] = {}
        identity.before_request(Request(), "POST", target, headers)
        return headers

    return Endpoint(url, sign=sign)


def _aws_region(environ: Mapping[str, str]) -> str:
    return credentials.first(environ, "AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"


@functools.cache
def _aws_credentials(key_id: str, secret: str, token: str, profile: str) -> Any:
    try:
        from botocore import exceptions, session
        from botocore.credentials import Credentials
    except ImportError:
        raise InputError(NO_LIBRARY.format(cloud="Bedrock", library="botocore")) from None
    if key_id and secret:
        return Credentials(key_id, secret, token or None)
    try:
        if found := session.Session(profile=profile or None).get_credentials():
            return found
        raise exceptions.NoCredentialsError
    except exceptions.BotoCoreError as error:
        text = NO_CREDENTIALS.format(cloud="Bedrock", error=error, variables=AWS_VARIABLES)
        raise InputError(text) from None


@functools.cache
def _google_credentials(file: str) -> Any:
    try:
        import google.auth.exceptions
    except ImportError:
        raise InputError(NO_LIBRARY.format(cloud="Vertex", library="google-auth")) from None
    try:
        return google.auth.default(scopes=[GOOGLE_SCOPE])[0]
    except google.auth.exceptions.GoogleAuthError as error:
        text = NO_CREDENTIALS.format(cloud="Vertex", error=error, variables=GOOGLE_VARIABLES)
        raise InputError(text) from None
