"""Generates schemas, data and statements from a seed, and compares a cluster's answers with one server's."""
