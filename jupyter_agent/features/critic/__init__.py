"""`--critic`: a second look at the work."""
