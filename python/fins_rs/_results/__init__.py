"""What an audit returns. Labels and details are made only when they are first read."""
