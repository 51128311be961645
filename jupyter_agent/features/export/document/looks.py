"""The fonts and colours of Word and PowerPoint files. `report.css` has the same colours."""

FONT = "Calibri"
CODE_FONT = "Consolas"

DARK = "1F3A5F"
GREY = "59636E"
RULE = "D1D9E0"
PALE = "F3F5F8"
WHITE = "FFFFFF"
LINK = "0969DA"
WARNING = "8A4600"
PALE_WARNING = "FFF4E0"
