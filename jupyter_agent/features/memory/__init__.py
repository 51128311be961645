"""The project's instructions, remembered facts and earlier turns."""
