# history.csv, which every run writes.
name: csv
