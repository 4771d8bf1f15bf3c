"""The paper recipe: on-line nets on bootstrap draws, and the choice of their width."""
