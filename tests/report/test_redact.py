import pytest

from bot import redact


@pytest.mark.parametrize(
    "text",
    [
        "https://bob:s3cr3tvalue@git.example/x.git",
        "postgresql://bob:s3cr3t@value@db/x",
        "GET /x?token=s3cr3tvalue&y=1",
        'body {"password": "s3cr3tvalue"}',
        "Authorization: Bearer s3cr3tvalue",
        "xoxb-1-s3cr3tvalue",
        "DB_PASSWORD=s3cr3tvalue",
    ],
)
def test_secrets_are_redacted(text):
    assert "s3cr3t" not in redact.text(text)


@pytest.mark.parametrize(
    "text",
    [
        'secret "keycloak-creds" not found',
        "write /var/lib/kubelet/pods/token: no space left on device",
        "app@sha256:ab12",
    ],
)
def test_evidence_is_not_redacted(text):
    assert redact.text(text) == text
