"""The only holder of the token: policy, upstream client, masking, artifacts and audit."""

from corellium_bridge._moved import MOVES
from corellium_spec._old_paths import OldPaths

OldPaths(__name__, MOVES).install()
