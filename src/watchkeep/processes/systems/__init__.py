"""The one seam between process handling and the operating system."""
