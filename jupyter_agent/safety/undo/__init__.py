"""Taking back what code did to the kernel's variables, without running anything again."""
