"""Writes all that a scenario's DGs need to run on their own hosts, and changes it while they run."""

from boltzgrid.field.deployment import FieldDeployment, write_field_deployment
from boltzgrid.field.operations import add_dg, link_dgs, remove_dg, replace_password, set_maintenance
from boltzgrid.field.site_folder import FIELD
from boltzgrid.field.steps import SiteChange, Step

__all__ = [
    "FIELD",
    "FieldDeployment",
    "SiteChange",
    "Step",
    "add_dg",
    "link_dgs",
    "remove_dg",
    "replace_password",
    "set_maintenance",
    "write_field_deployment",
]
