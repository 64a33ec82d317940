"""Positions on the globe, 3D models and camera poses."""
