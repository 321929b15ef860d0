# Table 1's nine scores, and four more. Every run also reports familiarity.
maxlogit:
  _target_: labelwise.ood.logits.MaxLogit
msp:
  _target_: labelwise.ood.logits.MaxSoftmax
odin:
  _target_: labelwise.ood.odin.Odin
  steps: [0, 0.0005, 0.001, 0.002, 0.003, 0.004] # Sizes of the input step to choose from
  tuning_images: 200
mahalanobis:
  _target_: labelwise.ood.mahalanobis.Mahalanobis
  steps: [0, 0.0005, 0.001, 0.0014, 0.002, 0.005]
  tuning_images: 200
lof:
  _target_: labelwise.ood.outliers.LocalOutlierFactor
  neighbours: 20
  store: 10000 # At most this many images are kept to search
isolation_forest:
  _target_: labelwise.ood.outliers.IsolationForest
  trees: 100
jointenergy:
  _target_: labelwise.ood.logits.JointEnergy
evidence1:
  _target_: labelwise.ood.evidence.Evidence1
evidence2:
  _target_: labelwise.ood.evidence.Evidence2
evidence2_printed:
  _target_: labelwise.ood.evidence.Evidence2AsPrinted
knn:
  _target_: labelwise.ood.knn.NearestNeighbours
  neighbours: 10
  store: 10000
react:
  _target_: labelwise.ood.react.ReAct
  percentile: 90 # Of the training activations; larger ones are clipped
vim:
  _target_: labelwise.ood.vim.ViM
  dimensions: null # Of the principal space; null is half of the features, and at most 1,000
