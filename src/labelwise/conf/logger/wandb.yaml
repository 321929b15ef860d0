name: wandb
project: labelwise
entity: null
group: null     # null takes the sweep folder's name
offline: false  # with no login, or no answer from the server, it is offline anyway
