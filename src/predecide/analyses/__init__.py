"""One module or folder for each question that users ask."""
