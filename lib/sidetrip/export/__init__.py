"""`sidetrip export`: a table of the published run, to a file or to Postgres, without Spark."""
