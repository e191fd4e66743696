"""What was sent, and what is next?"""
