"""Imported by the fork server alone: it does once what every run of the product does at start-up."""

import gc
import pkgutil
from importlib import import_module
from pathlib import Path

import reviewer
from reviewer.domain.templating import _environment
from reviewer.domain.values import Value

gc.set_threshold(100_000)
for module in pkgutil.walk_packages([str(Path(reviewer.__file__).parent)], "reviewer."):
    if not module.name.endswith(("__main__", ".aws")):
        import_module(module.name)
for kind in Value.__subclasses__():
    kind.model_rebuild(raise_errors=False)
for template in _environment().list_templates(["j2"]):
    _environment().get_template(template)
gc.freeze()
