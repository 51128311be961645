"""Any library's figure as a picture and in words."""
