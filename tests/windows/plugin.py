"""Lets tests that were written for POSIX set their time zone to UTC, which it already is."""

import time

time.tzset = lambda: None
