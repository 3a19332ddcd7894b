"""The running Apache and its config. Every other Apache package builds on this one.

`running.Server` is the way in, and holds the rest: the parent process (`process`), the parsed
config (`config`, `hosts`), the state of the workers (`scoreboard` or else `status_page`, both as a
`status`), a client for requests to Apache (`local_client`), the files that the sidecar keeps beside
the config (`managed_config`), and any edits that Apache has not loaded (`edits`). `description`
tells the service where the operator sets each knob.
"""
