"""Local learning: a small linear model of its users' corrections, on top of the shipped one."""
