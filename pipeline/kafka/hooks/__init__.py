"""Everything that leans on private parts of Faust and aiokafka, whose versions are pinned."""

from functools import partial

import aiokafka.client
import aiokafka.conn
from aiokafka.protocol.metadata import MetadataRequest

# aiokafka's clients would have the broker create, with its defaults, any topic that they ask about.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
# With its own 64 KiB, a connection stops and starts reading many times in each fetch.
aiokafka.conn.READER_LIMIT = 16 << 20
