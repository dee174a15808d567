"""The bot token's scopes, and what each is for. deploy/slack-manifest.yaml asks for exactly these."""

SCOPES = {
    "app_mentions:read": "mentions",
    "chat:write": "answers",
    "commands": "the slash command and the message shortcut",
    "channels:history": "follow-ups and alerts in public channels",
    "groups:history": "follow-ups and alerts in private channels",
    "im:history": "direct messages",
    "im:write": "reaching an owner who is not in the channel",
    "files:write": "the full report and the patch",
    "channels:read": "telling whether an owner is in a public channel",
    "groups:read": "telling whether an owner is in a private channel",
    "usergroups:read": "user groups as owners",
}
