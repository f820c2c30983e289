"""Which sessions to run next, the verdict, and intervals. Pure and seeded."""
