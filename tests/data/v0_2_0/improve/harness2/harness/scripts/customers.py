# The number of different customers.
def count_customers(names):
    """How many different names there are in a list."""
    return len(names)


with open(argument) as file:
    finish(count_customers(file.read().split()))
