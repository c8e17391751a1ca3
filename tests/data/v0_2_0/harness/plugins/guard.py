def before_action(task, tool, arguments):
    if tool == "write":
        return "Read only."
    return None
