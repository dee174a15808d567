"""Dynamic Resource Allocation: what drivers publish, what claims ask for and hold, and the allocator."""
