"""Rules that borrow strength across groups, and the topic model that stands on them."""
