name: folder
_target_: labelwise.data.folder.read_folder
root: null  # one subfolder a class, with or without train, val and test folders above them
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
fraction: 1.0
missing: error  # or skip
