"""The trials that limits.py runs, by topic."""
