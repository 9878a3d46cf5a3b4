SELECT max(ln(real + 1)), max(pow(real, 0.3)), sum(floor(real)), sum(round(price, 1)), sum(pmod(n, 17))
FROM events
