"""The default recipe: unlike kinds of member race, and the votes mix them."""
