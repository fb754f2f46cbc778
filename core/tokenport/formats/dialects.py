# MOVED
from tokenport.formats.base import dialect
