"""Is the model right, is this value odd, and does it matter? (Geisser 4, 6 and 9.6)"""
