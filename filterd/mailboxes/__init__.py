"""Where mail is kept: mbox files, maildirs and folders."""
