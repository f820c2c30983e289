import pytest

from skilleval_action.authoring import secret_detection
from skilleval_action.core.errors import InputError

MIX = "a1B2c3D4" * 5


@pytest.mark.parametrize(
    "text",
    [
        "sk-ant-api03-" + MIX,
        "key: sk-proj-" + MIX,
        '{"output": "line\\nghp_' + MIX + '"}',
        "github_pat_" + MIX,
        "AKIA" + "A1B2" * 4,
        "AIza" + MIX[:35],
        "xoxb-" + "12345-" + MIX,
        "sk_live_" + MIX,
        "-----BEGIN RSA " + "PRIVATE KEY-----\n" + MIX,
        "-----BEGIN " + "PRIVATE KEY-----\\n" + MIX,
        "-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\nVersion: 2\n\n" + MIX,
        f"eyJ{MIX}.eyJ{MIX}.{MIX}",
        "postgres://app:" + "hunter22@db.internal/shop",
        "postgres://app:" + "correcthorse@db.internal/shop",
        "Authorization: Bearer " + MIX,
        'DB_PASSWORD="' + 'tr0ub4dor&3"',
        "my password is " + "hunter2222",
        '"client_secret": "' + MIX + '"',
        "aws_secret_access_key = " + MIX,
    ],
)
def test_secrets_are_found(text):
    assert secret_detection.found_in(text, {})


@pytest.mark.parametrize(
    "text",
    [
        "Reset my password: please",
        "The token is invalid, and the secret is missing.",
        "task-runner-with-a-very-long-name-2024 uses sk-learn",
        "password = os.environ['DB_PASSWORD2']",
        "token = base64.b64encode(raw)",
        "api_key: ${{ secrets.KEY_2 }}",
        "API_KEY=<KEY>",
        "max_tokens: 100000000",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "postgres://user:password@localhost:5432/db",
        "https://example.com:8080/@user1",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "Basic understanding-of-http2-and-tls is assumed",
        "Files start with -----BEGIN " + "PRIVATE KEY-----.",
    ],
)
def test_ordinary_text_is_let_through(text):
    assert not secret_detection.found_in(text, {})


def test_the_value_of_a_key_in_the_environment_is_found_whatever_its_shape():
    environ = {"SHOP_API_KEY": "plain words as a key"}
    with pytest.raises(InputError, match=r"^notes: line 2 .*SHOP_API_KEY") as refusal:
        secret_detection.refuse("Hello\nuse plain words as a key", "notes", environ)
    assert "plain words" not in str(refusal.value)
