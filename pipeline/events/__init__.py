"""Records and files become columns here, or get the reason for their rejection."""
