"""Checking other people's interval code: audits, sequential tests, baselines, other languages."""
