"""Does each user and group get its share, and since when?"""
