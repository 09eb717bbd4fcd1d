"""What runs the job: sessions, file systems, and the shuffle of Arrow tables between steps."""
