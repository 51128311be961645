"""Skills: `SKILL.md` folders with instructions, and optional fixed steps. See docs/skills.md."""
