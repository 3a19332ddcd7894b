"""What can be learned from logs and recordings, offline."""
