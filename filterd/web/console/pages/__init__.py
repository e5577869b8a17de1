"""One module for each part of the console. `guard` has checked who is asking."""
