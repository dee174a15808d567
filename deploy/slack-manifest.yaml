# At api.slack.com/apps: Create New App, From a manifest. docs/slack.md says what each scope is for.
display_information:
  name: whypending
  description: Says why a Kubernetes workload is Pending. It changes nothing.
features:
  bot_user:
    display_name: whypending
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  shortcuts:
    - name: Why is this Pending?
      type: message
      callback_id: diagnose_message
      description: Diagnose the release that this message or alert names
  slash_commands:
    - command: /whypending
      description: Why is a release Pending?
      usage_hint: redis on k8s-supply-prd-ase1
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      - commands
      - channels:history
      - groups:history
      - im:history
      - im:write
      - files:write
      - channels:read
      - groups:read
      - usergroups:read
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
  interactivity:
    is_enabled: true
