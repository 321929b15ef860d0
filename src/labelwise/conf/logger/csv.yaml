name: csv  # logs/version_N/metrics.csv
