"""What may leave the machine. Every request passes `agent/gate.py`; see docs/privacy.md."""
