"""Local and exact solvers, for a problem whose set of stocks is given."""
