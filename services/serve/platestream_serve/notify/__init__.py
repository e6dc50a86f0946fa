"""The `notify` stage: webhooks and MQTT."""
