"""The commands behind the figures in docs/. They are not part of the installed package."""
