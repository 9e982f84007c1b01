"""Run the module, with the files of a bundle that it needs."""

from ..plugin_utils.bundle.delivery import Delivering


class ActionModule(Delivering):
    pass
