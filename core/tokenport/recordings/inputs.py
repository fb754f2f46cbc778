# MOVED
from tokenport.recordings.calls import Input
from tokenport.recordings.reader import Reader, convert
