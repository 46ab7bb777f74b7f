"""Results over pairs, as data and as figures, which a table of events and a cohort share."""
