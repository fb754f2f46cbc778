# MOVED
from tokenport.counting.families import HEURISTIC, GENERIC as FAMILY
