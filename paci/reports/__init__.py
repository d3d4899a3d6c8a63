"""Figures, and the patient report."""
