"""What prior do these groups share?"""
