# The net total of a ledger.
def net_total(amounts):
    """The net total of a list of amounts."""
    return sum(amounts)


with open(argument) as file:
    finish(round(net_total([float(line) for line in file.readlines()]), 2))
