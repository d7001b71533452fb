"""Settings, employees, routing, access and snapshots."""
