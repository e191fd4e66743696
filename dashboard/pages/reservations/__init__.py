"""Which promises slip, and why? What does draining cost? What could start now? How good are promises?"""
