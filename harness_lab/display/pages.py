"""The Jinja environment. Autoescaping keeps a model's or a student's text from becoming HTML."""

import json
from functools import partial

from jinja2 import Environment, PackageLoader

from harness_lab.environments.base import truncate_text

# Shown above a widget's static HTML when there is no kernel.
STATIC_WIDGET_NOTICE = "<p><i>Run this cell to get the controls.</i></p>"
TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {"clip": truncate_text, "json": partial(json.dumps, ensure_ascii=False)}
