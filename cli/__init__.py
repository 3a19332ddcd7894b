"""The trimtab command. A subcommand imports its package only when it runs."""
