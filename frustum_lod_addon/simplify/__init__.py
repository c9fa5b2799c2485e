"""Arrays in, simpler arrays out, each with its measured error. `ladder` ties the rest together."""
