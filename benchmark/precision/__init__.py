"""Running only until a figure is known well enough."""
