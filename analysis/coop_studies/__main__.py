"""`python -m coop_studies` is the `coop` command."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the working folder, whose files would shadow libraries here and in every worker

    from coop_studies.cli import main

    main()
