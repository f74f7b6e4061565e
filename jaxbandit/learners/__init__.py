"""The learners, a family to a file, each written for one run and one round."""
