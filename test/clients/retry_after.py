"""Makes COUNT calls, sleeping for Retry-After on a 429. Prints how many times it slept."""

import sys
import time
import urllib.error
import urllib.request

url, key, count = sys.argv[1:]
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
sleeps = 0
for _ in range(int(count)):
    for attempt in range(5):
        try:
            opener.open(urllib.request.Request(url, headers={"X-API-Key": key})).read()
            break
        except urllib.error.HTTPError as refusal:
            if refusal.code != 429:
                raise
            sleeps += 1
            time.sleep(float(refusal.headers["Retry-After"]))
    else:
        sys.exit("refused five times in a row")
print(sleeps)
