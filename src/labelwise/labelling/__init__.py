"""The app of `labelwise label`.

journal + an existing table → answers → the table      `ledger` keeps these in step
pool + answers → model → quality, and the questions    `session` refits in the background
server → page
"""
