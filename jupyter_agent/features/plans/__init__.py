"""Plans that the model makes and the user approves."""
