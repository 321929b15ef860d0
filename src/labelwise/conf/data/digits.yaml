name: digits
_target_: labelwise.data.digits.read_digits
root: null  # a folder to write the pictures and tables into; null is the cache
train_images: 2000
val_images: 500
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
near_ood: null  # labels to hold out of training: true, a share of the images, or a list
fraction: 1.0
missing: error  # or skip
