"""Usage reports that go out by themselves, once per period."""
