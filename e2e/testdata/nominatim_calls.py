"""Make the pyosmium calls of `nominatim replication --init` and `--once`.

Takes the feed, the time of the newest imported object and the change file to write.
Prints the sequence reached.
"""
import sys
from datetime import datetime, timedelta

from osmium import WriteHandler
from osmium.replication.server import ReplicationServer

feed, newest, changes = sys.argv[1:]
with ReplicationServer(feed) as server:
    start = server.timestamp_to_sequence(datetime.strptime(newest, "%Y-%m-%dT%H:%M:%S%z") - timedelta(hours=3))
    out = WriteHandler(changes)
    end = server.apply_diffs(out, start + 1, max_size=50 * 1024)
    out.close()
    print(server.get_state_info(end).sequence)
