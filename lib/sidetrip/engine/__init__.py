"""What runs the job: sessions, file systems, staging, counters and spark-submit."""
