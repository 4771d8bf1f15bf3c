"""The two trainers. Each draws the random numbers, owns the schedule, and calls short kernels."""
