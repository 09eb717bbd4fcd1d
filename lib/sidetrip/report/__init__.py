"""What people read: one user's list, the runs, and the HTML report."""
