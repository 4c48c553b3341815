"""make_clicks.py ROWS: prints a log of clicks as JSON Lines, the same on every machine. They cover one day, in no order.

A user has 400 clicks on average, and a few users have many times that.
"""

import json
import random
import sys

rows, rng = int(sys.argv[1]), random.Random(1)
for _ in range(rows):
    user, time = int(rows / 400 * rng.random() ** 2), 1_800_000_000 + rng.randrange(86_400)
    print(json.dumps({"user": f"user-{user}", "time": time, "page": f"/products/{rng.randrange(100_000)}", "status": 200}))
