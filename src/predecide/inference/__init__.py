"""How a posterior is found, and the questions that it answers. Nothing here knows a particular family."""
