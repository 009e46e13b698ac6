from menu import price

assert price(305) == "$3.05", price(305)
assert price(450) == "$4.50", price(450)
