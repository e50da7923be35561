# etasweep
