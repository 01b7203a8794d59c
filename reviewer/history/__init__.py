"""What a branch's merged changes show: what reviewing them would cost, and what it would have found."""
