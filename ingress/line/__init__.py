"""LINE's wire formats and the API client."""
