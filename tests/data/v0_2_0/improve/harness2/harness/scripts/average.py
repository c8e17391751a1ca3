# The average order size.
def average_size(sizes):
    """The average of a list of numbers."""
    return sum(sizes) // len(sizes)


with open(argument) as file:
    finish(average_size([int(line) for line in file.readlines()]))
