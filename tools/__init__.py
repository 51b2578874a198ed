"""Commands that build and check the project. They are not part of the installed package."""
