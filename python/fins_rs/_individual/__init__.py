"""Individual fairness: similar people should get similar outcomes."""
