"""The app of `labelwise label`.

journal + an existing table → answers → the table      `ledger` keeps these in step
columns + copies → groups → each image's side          `ledger` too, and `copies` in the background
pool + answers → model → quality, and the questions    `session` refits in the background
server → page
"""
