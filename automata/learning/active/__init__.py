"""Learning by asking a teacher."""
