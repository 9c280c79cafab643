"""Baselines: have a study's numbers moved since they were stored?"""
