"""The sections, figures and sentences of a session's report, some of which a cohort's shares."""
