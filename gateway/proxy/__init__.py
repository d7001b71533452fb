"""LINE's API, as a forwarded bot calls it through this service."""
