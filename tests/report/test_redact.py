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
        "postgres://bob:s3cr3t/value@db/x",
        "bob:s3cr3tvalue@tcp(db:3306)/x",
        "authorization: bearer s3cr3tvalue",
        "Authorization: token s3cr3tvalue",
        '{"auth":"s3cr3tvalue"}',
        '{"secret":"s3cr3tvalue"}',
        "AccountKey=s3cr3tvalue==;",
        "aws_secret_access_key: s3cr3tvalue",
        "password = s3cr3tvalue",
        "--password s3cr3tvalue",
        'password="s3cr3tval…',
        "DB_PASS=s3cr3tvalue",
        "--redis-auth=s3cr3tvalue",
        "requirepass s3cr3tvalue",
        "passphrase: s3cr3tvalue",
        "https://discord.com/api/webhooks/12/s3cr3tvalue",
        "vault token hvs.s3cr3tvalue123456",
        "Env:[]EnvVar{EnvVar{Name:DB,Value:one, s3cr3tvalue,ValueFrom:nil,},}",
        '"env":[{"name":"DB","value":"a \\" s3cr3tvalue"}]',
        r"\"env\":[{\"name\":\"DB\",\"value\":\"s3cr3tvalue\"}]",
    ],
)
def test_secrets_are_redacted(text):
    once = redact.text(text)
    assert "s3cr3t" not in once
    assert redact.text(f"`{once}` and so on") == f"`{once}` and so on"  # each way out redacts again


@pytest.mark.parametrize(
    "text",
    [
        'secret "keycloak-creds" not found',
        "write /var/lib/kubelet/pods/token: no space left on device",
        "app@sha256:ab12",
        "dedicated=bypass:NoSchedule, compass=north",
        "https://registry.example:5000/v2/app@v1",
        "docker://registry.example/app:1.2@sha256:ab12",
        "authorization failed: no basic auth credentials",
    ],
)
def test_evidence_is_not_redacted(text):
    assert redact.text(text) == text


def test_what_follows_a_quoted_env_value_is_kept():
    said = '[{"name":"DB","value":"s3cr3t"}], "hostPort": 80 is forbidden'
    assert redact.text(said) == '[{"name":"DB","value":[redacted]}], "hostPort": 80 is forbidden'
