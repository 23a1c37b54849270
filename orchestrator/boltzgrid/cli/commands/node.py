"""run one DG on its own, with its own device and any MQTT broker"""

from boltzgrid_node.standalone.command import configure, execute

__all__ = ["configure", "execute"]
