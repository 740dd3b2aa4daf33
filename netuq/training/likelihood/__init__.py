"""The likelihood of a problem's measurements."""
