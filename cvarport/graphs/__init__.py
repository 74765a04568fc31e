"""Sparse precision matrices. Arrays in, arrays out; nothing here knows finance."""
