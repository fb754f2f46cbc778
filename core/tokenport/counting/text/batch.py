# MOVED
from tokenport.counting.text import Counted, count_texts
