"""Recognises secrets, and keeps them out of output, command lines and files that others can read.

A value is a secret because of its name (`names`), because of how it is written (`shapes`), or because it was made
from one (`derived`). A run collects them in one `Secrets` (`known`).
"""

from dshplay.secrets.known import Secrets
from dshplay.secrets.names import is_secret_name
from dshplay.secrets.shapes import MASK, is_literal_secret, mask_shapes, mask_source_line

__all__ = ["MASK", "Secrets", "is_literal_secret", "is_secret_name", "mask_shapes", "mask_source_line"]
