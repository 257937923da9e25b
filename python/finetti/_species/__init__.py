"""Species sampling rules and the Indian buffet."""
