"""Loading the small models that read text, from disk if they are there."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sharder.errors import Stop


@dataclass(frozen=True)
class Network:
    default: str
    variable: str
    """Names a folder that holds it, on a machine that cannot download it."""

    @property
    def name(self) -> str:
        return os.environ.get(self.variable, self.default)


def load_model(load: Callable[..., Any], name: str, variable: str, **options: Any) -> Any:
    """`load` takes a Hub name or a folder, and `variable` is where a user may name that folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for offline in (True, False):  # the second try finishes a download that was cut short
        try:
            return load(name, local_files_only=offline, **options)
        # A missing config file shows as a TypeError.
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            cause = str(error).partition("\n")[0]
    raise Stop(
        f"Cannot load {name}: {cause}\nIt is downloaded from the Hugging Face Hub once. Without a "
        f"network, copy it to a folder and name that in {variable}."
    )
