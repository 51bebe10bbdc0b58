"""``Instance.data`` and custom adapters with ``args``, in an installed, unmodified HELM.

Importing this package neither imports nor changes HELM.
"""

from compat.helm import activation, patches
from compat.helm.active_run import call_model
from compat.helm.previews import preview

__all__ = ["call_model", "install", "preview"]


def install() -> None:
    """Extend this process's HELM, whether or not it is imported yet. A second call does nothing.

    Raises ``CompatError``, and changes nothing, if HELM is absent or lacks something to patch.
    """
    activation.install(patches.PATCHES)
