"""What a command works with. `job.py` is the place to start."""
