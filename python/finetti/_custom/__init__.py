"""Rules and learners that users bring."""
