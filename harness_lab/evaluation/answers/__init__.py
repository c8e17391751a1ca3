"""Reading the answer in a reply: normalization, extraction and numeric values."""
