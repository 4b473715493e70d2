"""What is kept of the rows. Summaries merge, which gives groups, updates and large files alike."""
