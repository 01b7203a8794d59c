"""The weekly report and the log of medium findings, from pull requests' stored results."""
