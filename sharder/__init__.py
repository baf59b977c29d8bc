"""Make, check, review, publish and evaluate sharded instructions.

The public names are in `__init__.pyi`. Each is imported on first use, so the CLI starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
