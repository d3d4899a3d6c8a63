"""Simulated mires, corneas and clinics. None of it is patient data."""
