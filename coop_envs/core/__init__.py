"""What every part needs: errors, typed settings, files, and the machine's cores and memory."""
