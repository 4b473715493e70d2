"""Which class does a new unit belong to?"""
