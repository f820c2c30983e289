"""The grade command: grades stored sessions again, and checks the grader."""
