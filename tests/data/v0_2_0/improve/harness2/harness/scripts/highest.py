# The highest bid.
def highest_bid(bids):
    """The highest of a list of bids, each a whole number written as a string."""
    return max(bids)


with open(argument) as file:
    finish(highest_bid(file.read().split()))
