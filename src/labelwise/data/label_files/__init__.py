"""`data=table`, whatever the format: from label files to splits, and to what is wrong with them."""
