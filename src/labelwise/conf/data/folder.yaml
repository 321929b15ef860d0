name: folder
_target_: labelwise.data.folder.read_folder
root: null  # one subfolder a class, with or without train, val and test folders above them
fraction: 1.0
missing: error  # or skip
