"""Getting a reply from a model. `chain.py` is the place to start."""
