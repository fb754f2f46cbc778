# MOVED
from tokenport.recordings.calls import ADAPTERS, OFFLINE, RecordedCall as Sample, read_row as sample_from_row
from tokenport.recordings.auditing import content_kinds
