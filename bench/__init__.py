"""Times unmix beside its peers and judges every fit the same way: `python -m bench --help`."""
