"""What long-running commands share: workers, limits, signals, the log and metrics."""
