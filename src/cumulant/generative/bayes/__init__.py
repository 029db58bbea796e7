"""Classification by Bayes' rule, with a family for each column or group given the class."""
