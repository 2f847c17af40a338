def total(cents, discount_percent=0):
    return sum(cents) * (100 - discount_percent) // 100
