"""Fitted trees and their splits: split search, subtrees, conditions and divergence."""
