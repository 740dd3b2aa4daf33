"""Netflux's workbooks, tables and validation sheets."""
