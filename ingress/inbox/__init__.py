"""The schema, the states and every statement on channel_ingress.db."""
