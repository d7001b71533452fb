"""LINE's wire formats, the API client and the simulator."""
