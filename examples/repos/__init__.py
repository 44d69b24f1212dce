"""A spider that finds repositories, and a pipeline that looks into each."""
