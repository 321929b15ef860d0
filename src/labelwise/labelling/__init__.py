"""The app of `labelwise label`.

journal + an existing table → answers → the table       `answer_files` keeps these in step
columns + copies → groups → each image's side           `answer_files` too, and `copies` in the background
images + names + answers → model → questions, gallery   `learner` refits in the background
the random sample's answers → verdicts                  `judge` cross-fits in the background
a file of tags → its asks and its audit                 `batch`
session → routes → page; Finish → a run, final tags
"""
