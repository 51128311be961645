"""What may leave the machine. Every request passes `gate.py`; see docs/privacy.md."""
