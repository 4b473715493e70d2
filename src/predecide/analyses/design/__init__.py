"""How large should a study be?"""
