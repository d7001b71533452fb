"""Getting a saved answer or a notice to LINE."""
