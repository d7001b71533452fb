"""The public listener, which receives LINE's webhooks."""
