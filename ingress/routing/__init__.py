"""Who gets an event, and with what authority."""
