"""What a fund really did: the records of its runs, joined."""
