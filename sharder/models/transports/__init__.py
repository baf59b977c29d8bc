"""The ends of the chain. A new one is a `Transport`, and a line in `spec.TRANSPORTS`."""
