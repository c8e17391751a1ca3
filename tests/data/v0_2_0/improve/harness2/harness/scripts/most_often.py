# The item sold most often.
def best_seller(items):
    """The item that occurs most often in a list."""
    return max(items)


with open(argument) as file:
    finish(best_seller(file.read().split()))
