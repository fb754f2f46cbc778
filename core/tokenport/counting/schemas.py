# MOVED
from tokenport.json_values import dict_or_empty, list_or_empty
