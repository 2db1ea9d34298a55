"""The page on which operators are taught: a playground and two kinds of exercise."""
