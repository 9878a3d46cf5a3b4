SELECT sum(exp(sin(real)) + cbrt(real) * atan(real) + pow(real, 0.3)) FROM events WHERE kind < 80
