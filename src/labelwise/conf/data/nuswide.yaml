name: nuswide
_target_: labelwise.data.nuswide.read_nuswide
root: ${oc.env:LABELWISE_DATA,data}/NUS-WIDE
download: false  # it cannot be fetched; the key is here so that a sweep can set it for every data set
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
near_ood: null  # labels to hold out of training: true, a share of the images, or a list
fraction: 1.0
missing: error  # or skip; copies of NUS-WIDE often lack images
