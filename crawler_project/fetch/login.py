"""What is the same for a login with a browser and without one."""

# A name, then a password, and one to spare.
MOST_FORMS = 3
