"""What do I bill, can I close the month, and why does it differ from `qacct`?"""
