"""The papers as experiments and claims, the reports, and the `coop` command."""
