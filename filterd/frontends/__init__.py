"""The ways in. Each makes a Submission and carries out a Decision, and holds no policy."""
