"""The tools that a harness can request by name."""

from harness_lab.tools import files
from harness_lab.tools.citation import cite
from harness_lab.tools.editing import edit, replace_function
from harness_lab.tools.sql.client import sql
from harness_lab.tools.tool import Tool

BUILT_IN_TOOLS = files.BUILT_IN_TOOLS | {
    function.__name__: Tool(function) for function in (sql, cite, edit, replace_function)
}
