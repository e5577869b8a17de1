"""What can be found out about a message besides its wording: sender, links and structure."""
