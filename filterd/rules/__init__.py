"""The operator's rules as the config spells them, and what makes one wrong. `policy` runs them."""
